/*
 * False sharing on the heap, of three kinds. It fails if a total is wrong. With an argument it is
 * quick, and also fails unless the two threads' data lie at the starts of different lines.
 */
#include "busy.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

struct slot {
    long jobs;
};

typedef struct {
    long hits, misses;
} cache;

static struct slot *slots;
static cache *lookups;
static long *counts;
static double seconds;

static void *work(void *argument)
{
    const intptr_t id = (intptr_t)argument;
    long done[3] = {0};

    BUSY(seconds, BUMP(slots[id].jobs); done[0]++);
    BUSY(seconds, id ? BUMP(lookups->misses) : BUMP(lookups->hits); done[1]++);
    BUSY(seconds, BUMP(counts[id]); done[2]++);
    const long own = id ? lookups->misses : lookups->hits;
    return (void *)(intptr_t)(slots[id].jobs != done[0] || own != done[1] || counts[id] != done[2]);
}

static int apart(const long *one, const long *other)
{
    return one != other && ((uintptr_t)one | (uintptr_t)other) % 64 == 0;
}

int main(int argc, char **argv)
{
    enum { SPARE = 16 }; /* keeps the blocks' first lines to themselves */
    pthread_t threads[2];
    void *failed[2];
    const size_t count = SPARE + (size_t)argc;

    seconds = argv[1] ? 0.001 : 0.25;
    slots = calloc(count, sizeof(*slots));
    lookups = malloc(sizeof(cache));
    counts = (long *)calloc(count, sizeof(long));
    if (!slots || !lookups || !counts)
        exit(1);
    *lookups = (cache){0};
    for (intptr_t id = 0; id < 2; id++)
        pthread_create(&threads[id], NULL, work, (void *)id);
    for (int id = 0; id < 2; id++)
        pthread_join(threads[id], &failed[id]);
    const int last = 1;
    return failed[0] || failed[1] ||
           (argv[1] &&
            !(apart(&slots[0].jobs, &slots[1].jobs) && apart(&lookups->hits, &lookups->misses) &&
              apart(&counts[0], &counts[last])));
}
