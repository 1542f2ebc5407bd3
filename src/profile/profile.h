/* A recording opened for analysis: passes over its samples, with the machine as each one found it.
 */
#pragma once

#include "mem/source.h"
#include "perfdata/notes.h"
#include "perfdata/reader.h"
#include "profile/memory_map.h"
#include "symbols/machine.h"

/* What a sample's weight is. */
enum mp_measure { MP_MEASURE_TIME, MP_MEASURE_LATENCY, MP_MEASURE_PERIOD };

/* Of the samples that pass the filter. A modify is counted among the loads, and so only once. */
struct mp_totals {
    uint64_t samples, weight, lost, throttles, damaged, threads;
    uint64_t loads, stores, modifies, locked, local_hitm, remote_hitm, peer;
    uint64_t levels[MP_LEVEL_COUNT]; /* of the loads */
    uint64_t resolutions[MP_RESOLUTION_COUNT], addressed, inferred, probes;
    uint64_t first_time, last_time;
    struct mp_trace_losses trace;
    uint32_t first_cpu;
    bool on_one_cpu;
};

/* Events that mean the same, such as the loads of a hybrid CPU's two kinds of core, share a group.
 */
struct mp_event_use {
    uint32_t group;
    bool ignored; /* its samples say nothing */
    bool faults;  /* it samples page faults beside an engine's accesses */
};

/* Of a timer sample. */
struct mp_inference {
    enum mp_level level;
    uint64_t working_set;
    bool contended;
};

struct mp_step {
    struct mp_record record;        /* a sample or a note */
    const struct mp_sample *sample; /* NULL for a note */
    struct mp_space *space;
    const char *comm;
    struct mp_source source;
    uint64_t weight; /* by the profile's measure, and at least 1 */
    uint64_t cgroup_namespace;
    struct mp_inference inferred; /* once mp_levels_infer() has run */
    struct mp_branch branch;      /* for whoever goes through the sample's branches */
};

struct mp_profile {
    struct mp_reader reader;
    struct mp_machine machine;
    struct mp_memory_map memory;
    const struct mp_header *header;
    enum mp_measure measure;
    uint64_t sample_type; /* the fields that any event has */
    uint64_t line_size;
    MP_VEC(struct mp_event_use) uses;
    mp_texts groups;

    /* Complete after the first pass. */
    struct mp_totals totals;
    struct mp_run run;

    /* If set, only the samples that it accepts are seen. */
    bool (*filter)(void *context, struct mp_profile *profile, const struct mp_step *step);
    void *filter_context;
    bool every_sample; /* also those of ignored events */

    struct mp_levels *levels;
    unsigned passes;
    bool counting, counted; /* the totals, in this pass; in an earlier one */
    struct {
        const struct mp_map *map;
        uint32_t block;
    } mapped_blocks[16];
    uint64_t lost_records, lost_samples;
    struct mp_table sites;
    struct {
        uint64_t data_src;
        struct mp_source source;
    } sources[256];
};

/* The profile must not move, and needs mp_profile_deinit() even on failure. Options may be NULL. */
struct mp_error *mp_profile_init(struct mp_profile *profile, const char *path,
                                 const struct mp_search *search, const struct mp_itrace *itrace);
void mp_profile_deinit(struct mp_profile *profile);

/* Starts a pass. */
void mp_profile_begin(struct mp_profile *profile, struct mp_step *step);
bool mp_profile_next(struct mp_profile *profile, struct mp_step *step);

static inline bool mp_has_latencies(const struct mp_profile *profile)
{
    return profile->sample_type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT);
}

/* The location of a process's address. */
static inline uint64_t mp_profile_locate(struct mp_profile *profile, struct mp_space *space,
                                         uint64_t address)
{
    struct mp_machine *machine = &profile->machine;
    return mp_machine_locate(machine, space, mp_machine_map(machine, space, address), address);
}

/* The NUMA node that holds a sample's data, or -1. */
int mp_profile_data_node(const struct mp_profile *profile, const struct mp_sample *sample);

/* Adds a warning for the binaries that were asked for names and could not be used. */
void mp_profile_check_binaries(struct mp_profile *profile);
