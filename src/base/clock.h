/* Time, always in nanoseconds of the clock that stamps the recorder's samples. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <time.h>

#define MP_US UINT64_C(1000)
#define MP_MS UINT64_C(1000000)
#define MP_SECOND UINT64_C(1000000000)

static inline uint64_t mp_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * MP_SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec mp_timespec(uint64_t time)
{
    return (struct timespec){(time_t)(time / MP_SECOND), (long)(time % MP_SECOND)};
}

static inline uint64_t mp_own_cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * MP_SECOND + (uint64_t)time.tv_nsec;
}

static inline void mp_sleep_until(uint64_t time)
{
    struct timespec deadline = mp_timespec(time);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
        continue;
}
