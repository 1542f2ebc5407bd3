/* Loops that end after an amount of CPU time, so that a busy machine yields as many samples. */
#pragma once

#include <time.h>

static inline double thread_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define BUSY(seconds, statement)                                                                   \
    for (double end = thread_seconds() + (seconds); thread_seconds() < end;)                       \
        for (int turn = 0; turn < 20000; turn++) {                                                 \
            statement;                                                                             \
        }

#define BUMP(counter) __atomic_fetch_add(&(counter), 1, __ATOMIC_SEQ_CST)
