/*
 * A thread as a timer sample or a breakpoint's hit found it: its registers, its stack and the code
 * around it, in the form that src/code needs to work out an access.
 */
#pragma once

#include "code/lookahead.h"
#include "record/resolve/code_cache.h"
#include "record/resolve/process_memory.h"
#include "symbols/unwind.h"

/* It owns nothing, and must not move. It is valid while its sample is, and within one round. */
struct mp_stopped_thread {
    struct mp_stop stop;
    const struct mp_sample *sample;
    struct mp_space *space;
    uint64_t life;    /* from mp_thread_life() */
    bool has_routine; /* the sample has registers, and the code around it could be decoded */
    struct mp_routine routine;
    uint32_t routine_id;

    struct mp_machine *machine;
    const struct mp_arch *arch;
    struct mp_process_memory *memory;
    struct mp_code_cache *code;
    uint8_t code_buffer[16];
};

void mp_stopped_thread_init(struct mp_stopped_thread *thread, const struct mp_sample *sample,
                            struct mp_machine *machine, struct mp_process_memory *memory,
                            struct mp_code_cache *code);

/*
 * Finds the callers, but only in a runtime library or in a function so small that it may be an
 * accessor that was not inlined. Callers within runtime libraries are left out.
 */
void mp_stopped_thread_callers(const struct mp_stopped_thread *thread, struct mp_unwinder *unwinder,
                               uint64_t callers[MP_MAX_CALLERS]);

/* Finds the stores that the thread is likely to make soon. */
void mp_stopped_thread_look_ahead(const struct mp_stopped_thread *thread, struct mp_foreseen *out);
