/* The command that the recorder launches. It waits before its exec, so that events can be opened.
 */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <sys/resource.h>

struct mp_child {
    pid_t pid; /* 0 if there is none, or no longer */
    int gate, report;
    const char *name;
    int status; /* as a shell would give it */
    struct rusage usage;
};

/* Forks. The child keeps our limits and signal mask as they are now. */
struct mp_error *mp_child_init(struct mp_child *child, char **command, char **environment,
                               bool to_stderr);

/* Lets it exec. */
struct mp_error *mp_child_release(struct mp_child *child);

/* Tells whether it has ended. */
bool mp_child_reap(struct mp_child *child);

/* Ends a child that was never released. One that runs is left running. */
void mp_child_deinit(struct mp_child *child);
