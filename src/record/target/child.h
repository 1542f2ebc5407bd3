/* The command that the recorder launches. It waits before its exec, while events are opened. */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <sys/resource.h>

struct mp_child {
    pid_t pid;        /* 0 if there is none, or once it has been reaped */
    int gate;         /* a byte sent here lets it exec; closing this makes it exit */
    int report;       /* it writes the errno here if the exec fails */
    const char *name; /* borrowed from the command */
    int status;       /* as a shell would give it */
    struct rusage usage;
};

/* Forks. The child keeps our limits and signal mask as they are now. */
struct mp_error *mp_child_init(struct mp_child *child, char **command, char **environment,
                               bool to_stderr);

/* Lets it exec, and fails if that does. */
struct mp_error *mp_child_release(struct mp_child *child);

/* Tells whether it has ended, without waiting. If so, `status` and `usage` are set. */
bool mp_child_reap(struct mp_child *child);

/* Ends a child that was never released. One that runs is left running. */
void mp_child_deinit(struct mp_child *child);
