// False sharing in containers, of three kinds. It fails if a total is wrong. With an argument it is
// quick, and also fails unless the two threads' data lie at the starts of different lines.
#include "busy.h"

#include <cstdint>
#include <memory>
#include <numeric>
#include <thread>
#include <vector>

struct Slot {
    long jobs = 0;
};

class Cache
{
  public:
    long hits = 0;
    long misses = 0;
};

static bool apart(const long &one, const long &other)
{
    return &one != &other && ((uintptr_t)&one | (uintptr_t)&other) % 64 == 0;
}

int main(int, char **argv)
{
    const double seconds = argv[1] ? 0.001 : 0.25;
    const std::unique_ptr<Slot[]> slots(new Slot[16]);
    auto cache = std::make_shared<Cache>();
    std::vector<long> counts(16, 0);
    long done[2] = {};
    auto work = [&slots, &cache, &counts, &done, seconds](int id) {
        long own = 0;
        BUSY(seconds, BUMP(slots[id].jobs));
        BUSY(seconds, id ? BUMP(cache->misses) : BUMP(cache->hits));
        BUSY(seconds, BUMP(counts[id]); own++);
        done[id] = own;
    };
    std::thread first(work, 0), second(work, 1);

    first.join();
    second.join();
    long sum = 0;
    for (const long count : counts)
        sum += count;
    return sum != done[0] + done[1] || sum != std::accumulate(counts.begin(), counts.end(), 0L) ||
           (argv[1] && !(apart(slots[0].jobs, slots[1].jobs) && apart(cache->hits, cache->misses) &&
                         apart(counts[0], counts.at(1))));
}
