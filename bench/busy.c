/*
 * Keeps two cores busy with a fixed amount of one kind of work: busy KIND UNITS.
 * It prints the seconds that it would have taken had each unit been as quick as the median of its
 * neighbours. That leaves out every interruption, and follows a host whose speed drifts.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BUFFER = 256 << 10, THREADS = 2, NEIGHBOURS = 63 };

struct job {
    const char *kind;
    long units;
    double undisturbed;
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int by_value(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static void compute(uint64_t *table)
{
    uint64_t state = table[0] | 1;
    for (int i = 0; i < 4000; i++) {
        state = state * 6364136223846793005U + 1;
        table[state >> 52] += state;
    }
}

static void allocate(void)
{
    for (int i = 0; i < 1000; i++) {
        void *volatile block = malloc(16 + (size_t)i % 8 * 16);
        free(block);
    }
}

static void *work(void *argument)
{
    struct job *job = argument;
    double times[NEIGHBOURS];
    char *to = calloc(2, BUFFER), *from = to + BUFFER;
    int zero = open("/dev/zero", O_RDONLY);
    for (long unit = 0; unit < job->units; unit++) {
        double start = now();
        if (strcmp(job->kind, "memset") == 0)
            memset(to, (int)unit, BUFFER);
        else if (strcmp(job->kind, "memcpy") == 0)
            memcpy(to, from, BUFFER);
        else if (strcmp(job->kind, "malloc") == 0)
            allocate();
        else if (strcmp(job->kind, "read") != 0)
            compute((uint64_t *)to);
        else if (read(zero, to, BUFFER) == BUFFER)
            for (size_t i = 0; i < BUFFER; i += 512)
                to[i]++;
        __asm__ volatile("" : : "r"(to) : "memory");
        times[unit % NEIGHBOURS] = now() - start;
        if (unit % NEIGHBOURS == NEIGHBOURS - 1) {
            qsort(times, NEIGHBOURS, sizeof(*times), by_value);
            job->undisturbed += NEIGHBOURS * times[NEIGHBOURS / 2];
        }
    }
    close(zero);
    free(to);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: busy compute|memset|memcpy|read|malloc UNITS\n", stderr);
        return 2;
    }
    struct job jobs[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        jobs[i] = (struct job){argv[1], strtol(argv[2], NULL, 10)};
        if (pthread_create(&threads[i], NULL, work, &jobs[i]))
            return 1;
    }
    double longest = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        longest = jobs[i].undisturbed > longest ? jobs[i].undisturbed : longest;
    }
    printf("%f\n", longest);
}
