// worker_pool.cpp with its false sharing fixed: each worker's struct has a cache line to itself.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <memory>
#include <thread>
#include <vector>

constexpr int worker_count = 4;
constexpr long jobs_per_worker = 20'000'000;

struct alignas(64) WorkerStats {
    std::atomic<long> jobs{0};
    std::atomic<long> bytes{0};
};

static void serve(WorkerStats *stats)
{
    for (long job = 0; job < jobs_per_worker; job++) {
        stats->jobs++;
        stats->bytes += job % 1500;
    }
}

int main()
{
    std::vector<std::unique_ptr<WorkerStats>> stats(worker_count);
    for (auto &entry : stats)
        entry = std::make_unique<WorkerStats>();

    auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> threads;
    for (auto &entry : stats)
        threads.emplace_back(serve, entry.get());
    for (auto &thread : threads)
        thread.join();
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

    long jobs = 0, bytes = 0;
    for (auto &entry : stats) {
        jobs += entry->jobs;
        bytes += entry->bytes;
    }
    std::printf("%ld jobs and %ld bytes in %.2f s\n", jobs, bytes, elapsed.count());
}
