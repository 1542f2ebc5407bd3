/* An engine is a way to sample memory accesses. It plans events; the session opens them. */
#pragma once

#include "base/error.h"
#include "perfdata/trace/trace.h"
#include "record/options.h"

enum mp_role {
    MP_ROLE_SAMPLES,
    MP_ROLE_BURST, /* adds to the first event's samples at the start, so that short runs have enough
                    */
    MP_ROLE_LEADER,  /* only there because the hardware wants it in the group */
    MP_ROLE_FAULTS,  /* page faults, for the code that first touched a page */
    MP_ROLE_TRACE,   /* writes packets to the AUX area, and no samples */
    MP_ROLE_TRACKER, /* reports the mappings, threads and switches that go with a trace */
};

struct mp_planned {
    struct perf_event_attr attr;
    const char *pmu, *name;
    enum mp_role role;
    size_t leader;            /* an index; its own if it leads */
    enum mp_op ops;           /* that it is meant to sample; MP_OP_NONE for both */
    uint64_t filter_config2;  /* to set if the kernel's or the user's code is left out */
    uint64_t physical_config; /* the bits that ask a trace for physical addresses */
    bool dropped, cpu_wide;   /* the kernel refused it; refused to have it follow a task */
    bool some_cpus;
    struct mp_cpuset cpus;
};

struct mp_plan {
    const struct mp_engine *engine;
    MP_VEC(struct mp_planned) events;
    mp_bytes trace_info; /* the words of AUXTRACE_INFO; the session completes those of the clock */
    const uint64_t *midrs; /* by CPU, for an Arm machine */
    mp_texts remarks;      /* what was given up, and why */
    struct mp_arena arena;
};

struct mp_engine {
    const char *name;
    /* Fails with MP_ERROR_UNSUPPORTED, and the reason, if the machine lacks the hardware. */
    struct mp_error *(*plan)(const struct mp_record_options *options, struct mp_plan *plan);
    bool all_operations; /* it also samples instructions that are no access */
    bool timer; /* its samples hold registers, from which the recorder works out the access */
    enum mp_trace_kind trace;
};

extern const struct mp_engine mp_engine_pebs, mp_engine_ibs, mp_engine_spe, mp_engine_power,
    mp_engine_soft;
/* It traces control flow, and is used only when asked for. */
extern const struct mp_engine mp_engine_pt;

/* Best first, up to a NULL. */
extern const struct mp_engine *const mp_engines[];

/* Fills a zeroed plan. It needs mp_plan_deinit() even on failure. */
struct mp_error *mp_plan_init(struct mp_plan *plan, const struct mp_engine *engine,
                              const struct mp_record_options *options);
void mp_plan_deinit(struct mp_plan *plan);

/* For engines: adds an event with all that every engine sets alike. */
struct mp_planned *mp_plan_add(struct mp_plan *plan, const struct mp_record_options *options,
                               enum mp_role role);
/* The same for one of the kernel's own events, in user code only. */
struct mp_planned *mp_plan_add_software(struct mp_plan *plan,
                                        const struct mp_record_options *options, enum mp_role role,
                                        enum perf_sw_ids id, const char *name);
/* Has its samples carry the registers and the top of the stack, where we can decode the code. */
void mp_plan_sample_state(struct mp_planned *event);
void mp_plan_remark(struct mp_plan *plan, const char *format, ...) MP_PRINTF(2, 3);

/* Makes an event the one that reports mappings, names, forks and exits on its CPUs. */
void mp_plan_track(struct mp_planned *event);

/* Adds the event that goes with a trace. Call it after adding those that trace. */
void mp_plan_add_tracker(struct mp_plan *plan, const struct mp_record_options *options);
