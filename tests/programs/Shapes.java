import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.atomic.AtomicLongArray;

/** Spends its time on fields, a static field and an array, and then waits for the recorder. */
public class Shapes {
    static class Base {
        volatile int inherited;
    }

    static class Cursors extends Base {
        volatile long produced;
        volatile long consumed;
    }

    static volatile long total;

    static final VarHandle CONSUMED = find(Cursors.class, "consumed");
    static final VarHandle INHERITED = find(Base.class, "inherited");
    static final VarHandle TOTAL = find(Shapes.class, "total");

    static VarHandle find(Class<?> owner, String name) {
        try {
            return MethodHandles.lookup().unreflectVarHandle(owner.getDeclaredField(name));
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }

    static void fields(Cursors cursors) {
        for (int i = 0; i < 20000; i++) {
            CONSUMED.getAndAdd(cursors, 1L);
            INHERITED.getAndAdd((Base) cursors, 1);
            TOTAL.getAndAdd(1L);
        }
    }

    static void elements(AtomicLongArray slots) {
        for (int i = 0; i < 20000; i++) {
            slots.incrementAndGet(17);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Cursors cursors = new Cursors();
        AtomicLongArray slots = new AtomicLongArray(96);
        for (long end = System.nanoTime() + 700_000_000L; System.nanoTime() < end; ) {
            fields(cursors);
            elements(slots);
        }
        Thread.sleep(200);
    }
}
