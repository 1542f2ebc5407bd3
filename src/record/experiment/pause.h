/*
 * Pauses threads of the program, so that it can notice nothing but the delay.
 *
 * A thread of the recorder traces them, and a timer sends each a signal that the tracer then holds
 * back. The timer fires only in user code, so no system call is interrupted. The signal is one that
 * would do nothing if it arrived. However the tracing thread ends, the kernel lets them all go.
 */
#pragma once

#include "base/vec.h"
#include "mem/experiment.h"

struct mp_pausable {
    uint32_t tid;
    int signal;
    int timer; /* a descriptor, or -1 */
    bool traced;
};

/* Prepares without touching the thread. One that has ended counts as prepared, and is left alone.
 */
enum mp_experiment_outcome mp_pausable_init(struct mp_pausable *thread, uint32_t tid);
void mp_pausable_deinit(struct mp_pausable *thread);

/*
 * Runs `work` on a tracing thread, which starts on `cpu` if it may. Returns when that is gone, and
 * nothing is traced any more. Fails if there is no thread to be had. The functions below are for
 * `work` alone.
 */
bool mp_run_tracer(uint32_t cpu, void (*work)(void *context), void *context);

/* The thread stops within microseconds of running user code. Fails if it may not be traced. */
bool mp_pause(struct mp_pausable *thread);
/* Tells whether the thread has stopped. Its signal is then gone, even if the recorder dies. */
bool mp_pause_settle(const struct mp_pausable *thread);
/* One that has not stopped stays traced until the tracer ends. It cannot be paused again. */
void mp_resume(struct mp_pausable *thread);
