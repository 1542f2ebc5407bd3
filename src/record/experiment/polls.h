/*
 * Reads words of a thread's memory at some moments of an experiment. A sample shows no counter that
 * is changed in place, or that lies below the stack pointer.
 */
#pragma once

#include "mem/progress.h"

enum { MP_HOT_WORDS = 8, MP_POLLED_WORDS = MP_HOT_WORDS + 32 };

/* Each has 4 bytes. That is the low half of a larger counter, which changes by as much. */
struct mp_polled_words {
    size_t count;
    uint64_t addresses[MP_POLLED_WORDS];
};

struct mp_polls {
    struct mp_polled_words words;
    struct mp_poll_times times;
    uint32_t values[MP_POLLS][MP_POLLED_WORDS];
};

/* Reads them all now. If one cannot be read, all are given up. */
void mp_poll_words(struct mp_polls *polls, uint32_t tid, enum mp_window window);

/* The words that the trial's samples accessed most often, and the `red_zone` bytes below `sp`. */
struct mp_polled_words mp_choose_words(const struct mp_trial *trial, uint64_t sp, size_t red_zone);
