/* Looks at the code and memory of live processes, to turn a stopped thread into an access. */
#pragma once

#include "code/lookahead.h"
#include "symbols/unwind.h"

struct mp_inspector {
    struct mp_machine *machine;
    const struct mp_arch *arch;
    struct mp_table routines, readings, threads, frames;
    struct mp_insn_cache *cache;
    struct mp_unwinder unwinder;
    uint64_t round; /* memory is read at most once in each */
    size_t instructions;
    int pagemap;
    uint64_t pagemap_space;
};

/* A thread as one sample found it. It is valid while the sample is. */
struct mp_view {
    struct mp_stop stop;
    struct mp_inspector *inspector;
    const struct mp_sample *sample;
    struct mp_space *space;
    bool has_routine;
    struct mp_routine routine; /* borrowed, and placed where this process has it */
    uint32_t routine_id;
    uint8_t code[16];
};

void mp_inspector_init(struct mp_inspector *inspector, struct mp_machine *machine);
void mp_inspector_deinit(struct mp_inspector *inspector);

/* Call it between batches of samples, when no view is in use. */
void mp_inspector_next_round(struct mp_inspector *inspector);

/* The view must not move. */
void mp_view_init(struct mp_view *view, struct mp_inspector *inspector,
                  const struct mp_sample *sample);
/* Who called a library function, or one so small that it may be an uninlined accessor. */
void mp_view_callers(struct mp_view *view, uint64_t callers[MP_MAX_CALLERS]);
void mp_view_look_ahead(struct mp_view *view, struct mp_foreseen *out);

/* The instruction that a hardware sample names exactly. */
bool mp_inspector_decode(struct mp_inspector *inspector, const struct mp_sample *sample,
                         struct mp_insn *insn);

/* These give 0 if they cannot tell. */
uint64_t mp_inspector_thread_pointer(struct mp_inspector *inspector, const struct mp_space *space,
                                     uint32_t tid);
uint64_t mp_inspector_physical(struct mp_inspector *inspector, const struct mp_space *space,
                               uint64_t address);

/* Gives the binary at an address, if any, and marks it as one that the recording needs. */
struct mp_binary *mp_mark_used(struct mp_machine *machine, struct mp_space *space,
                               uint64_t address);

bool mp_read_process(uint32_t tid, uint64_t address, void *to, size_t size);
/* For memory that outlives the thread: if that has ended, it reads through the main thread. */
bool mp_read_space(const struct mp_space *space, uint32_t tid, uint64_t address, void *to,
                   size_t size);
