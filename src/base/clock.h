/* Time, always in nanoseconds of the clock that stamps the recorder's samples. */
#pragma once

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
