/*
 * For programs that touch data of many shapes. Each access has a line of its own, which ends with
 * the names that are true of it: "is: NAME", or "may be: NAME" if it can go without one.
 */
#pragma once

#include "busy.h"

#include <unistd.h>

#define SCENE __attribute__((noinline))
#define HIT(counter) BUSY(0.025, BUMP(counter))

/* Hides a value from the optimiser. */
#define HIDE(value) __asm__ volatile("" : "+r"(value) : : "memory")

/* The recorder looks a block up after its sample, so the process has to be there still. */
static inline void linger(void)
{
    usleep(150000);
}
