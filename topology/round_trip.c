#include "topology/round_trip.h"

#include "base/clock.h"
#include "base/median.h"
#include "topology/pin.h"

#include <stdatomic.h>

/* A line's home lies nearer to some cores than to others, so each batch takes another line. */
enum { BATCHES = 15, TRIPS = 32, SPINS_PER_CLOCK = 4096 };
#define PATIENCE (2 * MP_MS)

struct rally {
    struct {
        _Alignas(256) _Atomic uint64_t strokes;
    } lines[BATCHES];
    uint64_t give_up_at, times[BATCHES];
    size_t done;
};

static bool await(const struct rally *rally, size_t batch, uint64_t strokes)
{
    for (unsigned spins = 1;
         atomic_load_explicit(&rally->lines[batch].strokes, memory_order_relaxed) != strokes;
         spins++)
        if (spins % SPINS_PER_CLOCK == 0 && mp_now() > rally->give_up_at)
            return false;
    return true;
}

/* Makes the strokes from `first` to before `end`, each after the other thread's. */
static bool play(struct rally *rally, size_t batch, uint64_t first, uint64_t end)
{
    for (uint64_t stroke = first; stroke < end; stroke += 2) {
        if (!await(rally, batch, stroke))
            return false;
        atomic_store_explicit(&rally->lines[batch].strokes, stroke + 1, memory_order_relaxed);
    }
    return true;
}

static void *answer(void *rally)
{
    for (size_t batch = 0; batch < BATCHES && play(rally, batch, 1, 2 * (uint64_t)TRIPS + 3);)
        batch++;
    return NULL;
}

/* The first trip on a line is not timed. */
static void *serve(void *argument)
{
    struct rally *rally = argument;
    for (; rally->done < BATCHES && play(rally, rally->done, 0, 3); rally->done++) {
        const uint64_t start = mp_now();
        if (!play(rally, rally->done, 4, 2 * (uint64_t)TRIPS + 3))
            break;
        rally->times[rally->done] = (mp_now() - start) / TRIPS;
    }
    return NULL;
}

static uint64_t time_round_trip(uint32_t one, uint32_t other)
{
    struct rally rally = {.give_up_at = mp_now() + PATIENCE};
    pthread_t server, answerer;
    if (!mp_start_thread_on(other, &answerer, answer, &rally))
        return 0;
    if (mp_start_thread_on(one, &server, serve, &rally))
        pthread_join(server, NULL);
    pthread_join(answerer, NULL);
    return 2 * rally.done > BATCHES ? mp_median(rally.times, rally.done) : 0;
}

struct mp_round_trips mp_time_round_trips(const struct mp_topology *topology)
{
    struct mp_round_trips trips = {0};
    struct mp_cpuset allowed = {0};
    const int own = sched_getcpu();
    if (own < 0 || sched_getaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed) != 0)
        return trips;
    unsigned tried = 0;
    for (uint32_t cpu = 0; cpu < topology->cpus.count; cpu++) {
        const enum mp_distance distance = mp_topology_distance(topology, (uint32_t)own, cpu);
        if (cpu == (uint32_t)own || !mp_cpuset_has(&allowed, cpu) || tried >> distance & 1)
            continue;
        tried |= 1U << distance;
        trips.at[distance] = time_round_trip((uint32_t)own, cpu);
    }
    return trips;
}
