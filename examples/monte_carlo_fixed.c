/* monte_carlo.c with its true sharing fixed: each thread counts alone, and adds its total once. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define THREADS 2
#define POINTS 50000000

atomic_long hits;

static void *throw_points(void *seed)
{
    uint64_t state = (uintptr_t)seed;
    long own_hits = 0;

    for (long i = 0; i < POINTS; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        double x = (state >> 40) / 0x1p24, y = (state >> 16 & 0xffffff) / 0x1p24;

        if (x * x + y * y < 1)
            own_hits++;
    }
    hits += own_hits;
    return NULL;
}

int main(void)
{
    struct timespec start, end;
    pthread_t threads[THREADS];

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (uintptr_t i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, throw_points, (void *)i))
            return 1;
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);

    printf("pi is about %.5f, found in %.2f s\n", 4.0 * hits / THREADS / POINTS,
           end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
}
