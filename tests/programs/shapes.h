/*
 * For programs that touch data of many shapes. Each access has a line of its own, which ends with
 * the names that are true of it: "is: NAME", or "may be: NAME" if it can go without one.
 */
#pragma once

#include "busy.h"

#include <stdio.h>
#include <unistd.h>

#define SCENE __attribute__((noinline))
#define HIT(counter) BUSY(0.025, BUMP(counter))
/* Unoptimised, a smart pointer's calls take most of the time, and leave the access few samples. */
#define HIT_THROUGH_CALLS(counter) BUSY(0.2, BUMP(counter))

/* Hides a value from the optimiser. */
#define HIDE(value) __asm__ volatile("" : "+r"(value) : : "memory")

/*
 * The recorder looks a block up after its sample, so the process has to be there still. On a busy
 * machine it falls behind, so only the time for which it sleeps counts.
 */
static inline void linger(void)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/stat", getppid());
    for (int asleep = 0, tries = 0; asleep < 15 && tries < 2000; tries++) {
        char state = 'S';
        usleep(10000);
        FILE *file = fopen(path, "r");
        asleep += !file || fscanf(file, "%*d %*s %c", &state) != 1 || state == 'S';
        if (file)
            fclose(file);
    }
}
