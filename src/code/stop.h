/* A thread that was stopped between two instructions, by a timer or a breakpoint. */
#pragma once

#include "code/routine.h"

/* Instructions retire in groups, so a sample can land this many past the one that stalled. */
enum { MP_SKID = 4 };

/* How far a value read from the program's memory can be trusted to be the one at the sample. */
enum mp_trust {
    MP_TRUST_NONE,    /* it could not be read */
    MP_TRUST_LATER,   /* it was read after the sample, and may have changed */
    MP_TRUST_STEADY,  /* it was read after the sample, with evidence that it has not changed */
    MP_TRUST_SAMPLED, /* it is part of the sample */
};

/* A stopped thread. The callbacks read its memory and code, and are passed `context`. */
struct mp_stop {
    uint64_t ip;
    struct mp_regs regs;
    void *context;
    enum mp_trust (*read)(void *context, uint64_t address, unsigned size, uint64_t *value);
    uint64_t (*thread_pointer)(void *context);                 /* 0 if unknown */
    struct mp_cursor (*code)(void *context, uint64_t address); /* empty if there is none */
    /* The routine around any address. It may be NULL. */
    bool (*routine)(void *context, uint64_t address, struct mp_routine *routine);
    bool coin; /* a random bit that chooses between two accesses that may both have stalled */
};
