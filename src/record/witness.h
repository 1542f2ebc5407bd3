/*
 * A witness is an idle process that notes when each signal reaches it. Nobody has a reason to
 * signal it alone, so it tells a signal that was sent to many processes from one sent to us only.
 */
#pragma once

#include "record/options.h"

#include <sys/types.h>

struct mp_witness {
    pid_t pid;  /* 0 if there is none */
    int socket; /* valid while there is a pid */
};

/*
 * Forks a witness in our process group, or `apart` in a group of its own. The signals that it is
 * to see must be blocked already. It dies with the calling thread. If it cannot be started, it
 * sees nothing.
 */
void mp_witness_init(struct mp_witness *witness, const struct mp_record_options *options,
                     bool apart);
void mp_witness_deinit(struct mp_witness *witness);

/* When it last got the signal, by mp_now(); or 0. Every signal sent before the call counts. */
uint64_t mp_witness_last_saw(struct mp_witness *witness, int signal);
