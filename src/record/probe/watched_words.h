/* A thread has four watchpoints, and a line has eight words or more. This chooses among them. */
#pragma once

#include "record/probe/line_history.h"
#include "record/probe/prober.h"

/* Fills the list of a thread that has the line at the address `base`. */
void mp_choose_watched_words(const struct mp_line_history *line, uint64_t base, uint64_t line_size,
                             struct mp_watch_list *list);
