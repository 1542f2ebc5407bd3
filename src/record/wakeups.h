/* A probe or an experiment ends on time only if the recorder wakes on time. */
#pragma once

#include <stdint.h>

/*
 * Asks for no timer slack for the calling thread, and for a short time slice, in nanoseconds. With
 * that the scheduler lets it preempt a running thread at once.
 */
void mp_ask_for_prompt_wakeups(uint64_t slice);
