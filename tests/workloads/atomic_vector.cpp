// False sharing: std::threads count in neighbouring elements of a std::vector<std::atomic<long>>.
#include "harness.h"

#include <atomic>
#include <thread>
#include <vector>

#ifdef PADDED
constexpr int stride = PAD_SIZE / sizeof(long);
#else
constexpr int stride = 1;
#endif

int main(int argc, char **argv)
{
    harness_init(argc, argv);

    // The spare elements keep other heap blocks off the counters' lines. The heap's 16-byte
    // alignment puts at least each pair of counters on one line.
    constexpr int spare = PAD_SIZE / sizeof(long);
    std::vector<std::atomic<long>> counts(spare + harness.threads * stride + spare);
    std::vector<std::thread> threads;

    for (int id = 0; id < harness.threads; id++) {
        threads.emplace_back([&counts, id] {
            std::atomic<long> &count = counts[spare + id * stride];

            harness_place(id);
            while (running())
                count.fetch_add(1, std::memory_order_relaxed);
            harness.ops[id] = count;
        });
    }
    harness_sleep_then_stop();
    for (std::thread &thread : threads)
        thread.join();
    harness_report(harness.ops);
}
