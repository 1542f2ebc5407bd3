import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;

/** Two threads that fill and read maps of strings: java Maps ROUNDS. */
public class Maps {
    static final LongAdder total = new LongAdder();

    static void work(int rounds) {
        for (int round = 0; round < rounds; round++) {
            Map<String, int[]> map = new HashMap<>();
            for (int i = 0; i < 20000; i++)
                map.computeIfAbsent("key " + i * 31 % 9973, key -> new int[4])[i % 4]++;
            total.add(map.values().stream().mapToInt(counts -> counts[0]).sum());
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        int rounds = Integer.parseInt(arguments[0]);
        Thread other = new Thread(() -> work(rounds));
        other.start();
        work(rounds);
        other.join();
        System.out.println(total);
    }
}
