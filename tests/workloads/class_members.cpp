// False sharing: std::threads call methods that update different members of one object.
#include "harness.h"

#include <atomic>
#include <thread>
#include <vector>

class CacheStats
{
  public:
    void record_hit()
    {
        ++hits_;
    }

    void record_miss()
    {
        ++misses_;
    }

  private:
    std::atomic<long> hits_{0};
    PADDED_IN_TWIN std::atomic<long> misses_{0};
};

ISOLATED CacheStats shared[MAX_THREADS / 2];

static void worker(int id)
{
    CacheStats &stats = shared[id / 2];
    long ops = 0;

    harness_place(id);
    for (; running(); ops++) {
        if (id % 2 == 0)
            stats.record_hit();
        else
            stats.record_miss();
    }
    harness.ops[id] = ops;
}

int main(int argc, char **argv)
{
    std::vector<std::thread> threads;

    harness_init(argc, argv);
    for (int id = 0; id < harness.threads; id++)
        threads.emplace_back(worker, id);
    harness_sleep_then_stop();
    for (std::thread &thread : threads)
        thread.join();
    harness_report(harness.ops);
}
