/*
 * Runs the library's work so that it cannot harm the host: under a guard, with enough stack,
 * and where no SIGBUS or SIGXFSZ of its making is fatal.
 */
#pragma once

#include "base/guard.h"

#include <stddef.h>

struct mp_stack {
    void *bottom;
    size_t size;
};

/* A zeroed shelter is ready. It must not move. */
struct mp_shelter {
    struct mp_guard guard;
    struct mp_stack main_stack; /* the main thread's, once it is known */
};

/*
 * Brief work stays on the caller's thread if that has stack to spare. Other work would hold up its
 * signals for too long, and stays there only if no thread can start.
 */
enum mp_duration { MP_BRIEF, MP_LENGTHY };

/* False if the work was abandoned or could not start. The guard's `failure` then says why. */
bool mp_run_sheltered(struct mp_shelter *shelter, enum mp_duration duration, void (*work)(void *),
                      void *context);
