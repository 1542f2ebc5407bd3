// True sharing of five kinds, one after another.
#include "busy.h"

#include <atomic>
#include <memory>
#include <pthread.h>
#include <thread>

struct Settings {
    long limit;
};

struct Ring {
    alignas(128) std::atomic<size_t> head, before;
    alignas(128) long cells[64];
};

alignas(128) std::shared_ptr<Settings> settings;
alignas(128) pthread_rwlock_t routes_lock = PTHREAD_RWLOCK_INITIALIZER;
alignas(128) std::atomic<bool> dirty;
alignas(128) std::atomic<long> requests;
alignas(128) pthread_barrier_t barrier;
Ring ring;

static __attribute__((noinline)) long limit_of(const std::shared_ptr<Settings> &shared)
{
    return std::shared_ptr<Settings>(shared)->limit;
}

template <typename Step> static void together(Step step)
{
    pthread_barrier_wait(&barrier);
    BUSY(0.25, step(turn));
}

static void work(int id)
{
    size_t sum = 0;

    together([&](int) { sum += limit_of(settings); });
    together([](int) {
        pthread_rwlock_rdlock(&routes_lock);
        pthread_rwlock_unlock(&routes_lock);
    });
    together([](int) { dirty = true; });
    together([](int) { requests++; });
    if (id)
        together([](int turn) { ring.head = turn; });
    else
        together([&](int) { sum += ring.head; });
    ring.cells[id] = static_cast<long>(sum);
}

int main()
{
    settings = std::make_shared<Settings>();
    pthread_barrier_init(&barrier, nullptr, 2);
    std::thread first(work, 0), second(work, 1);
    first.join();
    second.join();
}
