/*
 * The stages of mp_contention_find(), and what they hand each other. The survey keeps a few words
 * for every line. The second pass gathers detail on the candidates, and then each is weighed.
 */
#pragma once

#include "analysis/contention/contention.h"
#include "base/clock.h"
#include "profile/data_name.h"

/* Samples further apart than this are not "at the same time". */
#define MP_NEAR_TIME (4 * MP_MS)
/* A line of an array up to this size may still be in one core's cache when another comes by. */
enum { MP_CACHED_BYTES = 8 << 20 };

enum mp_line_flags {
    MP_LINE_THREADS = 1, /* several threads touched it */
    MP_LINE_CPUS = 2,
    MP_LINE_WRITTEN = 4,
    MP_LINE_TRANSFERRED = 8, /* the hardware or a probe saw it change hands */
    MP_LINE_OWN = 16,        /* too hot to be lumped in with a pattern */
    MP_LINE_PROBED = 32,
};

struct mp_line {
    uint64_t location, weight;
    uint32_t tid, cpu;  /* of its first sample */
    uint32_t candidate; /* an index plus one, or 0 */
    uint32_t flags;
    uint32_t charges, transfers; /* these stop at their greatest value */
};

/* The addresses that one thread touched from one instruction, within one granule. */
struct mp_stream {
    uint64_t granule_and_tid, ip;
    uint64_t weight;
    uint64_t time, interval; /* of its last sample, and since the one before */
    int64_t step;            /* the distance between those two */
    uint32_t samples, forward, last, low, high, stride;
    uint32_t repeats, in_step; /* intervals as long as the one before; those that went as far */
    uint32_t candidate;
    bool writes;
};

/* What a timeline needs of a sample. */
struct mp_timeline_access {
    uint64_t time, weight;
    uint32_t tid, cpu;
    bool writes;
};

/* Follows a line from core to core, to tell working together from taking turns. */
struct mp_timeline {
    struct mp_stint {
        uint64_t start, end, weight;
        uint32_t samples;
    } current, previous;
    uint32_t tid, cpu, before_previous; /* the last is a stint's samples */
    uint64_t foreign_at;                /* the last sample before the current stint */
    uint64_t concurrent, total;         /* weights */
    uint64_t near_writes;
};

/* A line, or an array whose lines all show the same pattern. */
struct mp_candidate {
    uint64_t location;
    uint32_t span, stride; /* 0 for a line */
    bool dense;            /* a pattern with enough samples on each line to do without probes */
    uint32_t pattern;      /* an index plus one */
    int node;
    const char *mapping;
    struct mp_timeline timeline;
    uint32_t distances[MP_DISTANCE_COUNT]; /* of its changes of CPU */
    uint32_t meetings, overlaps; /* changes of core that were tested; with both threads running */
    uint64_t remote_hitm, peer, probed_at;
    uint8_t latest; /* a bit for each of the last conclusive probes: whether it was positive */
    bool confirmed;
    uint32_t probes, positive, contested, contested_positive;
};

struct mp_recent {
    uint64_t time, location;
    uint32_t tid, cpu;
};

struct mp_pattern {
    uint32_t candidate;
    size_t count, meetings;
    struct mp_recent recent[64];
};

enum { MP_USE_KEY_SIZE = 32, MP_USE_SERIAL_BITS = 28 };

/* The key is the first four words. */
struct mp_use {
    uint32_t candidate;
    uint16_t offset, size;
    uint32_t tid, site;
    uint32_t caller;
    uint16_t op, locked;
    uint32_t block, area;

    uint64_t location, address, ip, weight, transfer_weight;
    uint64_t stall_weight; /* the part of `weight` that a stall group counts too */
    uint64_t skid;         /* the part of `weight` that was sampled a few instructions later */
    uint64_t doubtful;     /* sampled where one of several paths made this access */
    uint64_t charged;      /* from stall groups, on top of `weight` */
    const char *comm;
    uint32_t pid, routine, first_block;
    uint32_t samples, transfers, hitm, inferred, hits, contrasts;
    uint32_t exact_ip : 1, verdict : 3;
    uint32_t serial : MP_USE_SERIAL_BITS; /* names it among the sources, or is 0 */
};

/* The weight of one thread's samples in one routine that may be stalls behind a store. */
struct mp_stall_group {
    uint64_t tid_and_routine;
    uint64_t weight;
    uint32_t claims;
};

/* A group's stalls may be owed to a candidate. */
struct mp_link {
    uint64_t candidate_and_tid, routine;
};

/* One probe of a candidate on which some thread was busy. */
struct mp_look {
    uint32_t candidate;
    double fetches; /* per second */
    double time;    /* that it stands for, in seconds */
};

/* A thread's last timer sample, and the candidates that others took from it since. */
struct mp_runner {
    uint64_t tid, time;
    uint32_t count, candidates[7];
};

struct mp_evidence {
    const struct mp_query *query;
    struct mp_resolver *resolver;         /* the query's */
    const struct mp_recording *recording; /* the resolver's */
    uint64_t line_size;                   /* the recording's, or twice that for adjacent lines */
    struct mp_summary summary;            /* of the first pass */
    struct mp_table lines, streams, uses, groups, links, runners;
    MP_VEC(struct mp_candidate) candidates;
    MP_VEC(struct mp_pattern) patterns;
    MP_VEC(struct mp_look) looks;
    struct mp_sources *sources; /* or NULL */
    uint64_t shared_lines, store_charges;
    uint64_t transfer_weight; /* of all samples that took a line from another core */
    uint64_t passed_over;     /* lines with such samples that could never be listed */
    bool without_probes, listed_only;
};

void mp_evidence_init(struct mp_evidence *evidence, const struct mp_query *query,
                      uint64_t line_size);
void mp_evidence_deinit(struct mp_evidence *evidence);

/* A locked load is the first half of an atomic update. */
static inline enum mp_op mp_effective_op(const struct mp_source *source)
{
    return source->locked ? MP_OP_MODIFY : source->op ? source->op : MP_OP_LOAD;
}

/* Where no CPU was recorded, each thread counts as being on its own. */
static inline uint32_t mp_effective_cpu(const struct mp_sample *sample)
{
    return sample->cpu == MP_NO_CPU ? sample->tid : sample->cpu;
}

/* Makes a sample without an address stand for the access nearby, and tells whether it has one now.
 */
static inline bool mp_adopt_nearby(struct mp_step *step)
{
    struct mp_sample *sample = &step->record.sample;
    const struct mp_nearby *nearby = &sample->extra.nearby;
    if (nearby->addr) {
        sample->addr = nearby->addr;
        sample->ip += (uint64_t)(int64_t)nearby->distance;
        sample->extra.size = nearby->size;
        step->source = (struct mp_source){.op = nearby->op, .locked = nearby->locked};
    }
    return sample->addr;
}

static inline bool mp_is_doubtful(const struct mp_sample *sample)
{
    return sample->extra.nearby.addr && !sample->extra.nearby.certain;
}

static inline uint64_t mp_store_charge(const struct mp_recording *recording,
                                       const struct mp_step *step)
{
    bool charged = (recording->measure == MP_MEASURE_LATENCY) & mp_has_latencies(recording) &
                   (step->source.op == MP_OP_STORE) & !step->sample->weight;
    return charged *
           ((step->source.level == MP_LEVEL_L1 ? MP_STORE_HIT_CHARGE : MP_STORE_MISS_CHARGE) -
            step->weight);
}

static inline bool mp_is_listed(const struct mp_totals *totals, double cost, uint64_t transfers,
                                double total)
{

    return cost >= MP_LISTED_COST * total ||
           (transfers && (double)transfers >=
                             MP_LISTED_TRANSFERS *
                                 (double)(totals->local_hitm + totals->remote_hitm + totals->peer));
}

/* Whether a line may have a name, and so be one bug with others. */
static inline bool mp_can_fold(const struct mp_resolver *resolver, uint64_t location)
{
    return resolver->memory.blocks.count ||
           mp_granule_of(&resolver->machine, location)->image.binary;
}

void mp_choose_candidates(struct mp_evidence *evidence);
void mp_stream_extend(struct mp_table *streams, const struct mp_step *step, uint64_t location);
void mp_find_patterns(struct mp_evidence *evidence);
void mp_collect(struct mp_evidence *evidence);
void mp_collect_probe(struct mp_evidence *evidence, const struct mp_probe *probe, uint64_t time);

/* The candidate that a location belongs to, if no stream says, plus one; or 0. */
uint32_t mp_candidate_at(const struct mp_evidence *evidence, uint64_t location);
struct mp_use *mp_evidence_use(struct mp_evidence *evidence, uint32_t candidate, uint64_t size,
                               const struct mp_data_access *access, struct mp_use key);
uint64_t mp_locate_in(struct mp_resolver *resolver, uint64_t pid, uint64_t tid, uint64_t address);

/* Call it for every timer sample, before adding that to any timeline. */
void mp_runner_add(struct mp_evidence *evidence, const struct mp_sample *sample);
/* Asks whether a thread is running now, as another takes a candidate from it. */
void mp_runner_ask(struct mp_evidence *evidence, uint32_t tid,
                   const struct mp_candidate *candidate);

void mp_timeline_add(struct mp_timeline *timeline, const struct mp_timeline_access *moment);
/* The part of the line's weight that fell while another core used it too. */
double mp_timeline_finish(struct mp_timeline *timeline);

/* A candidate's uses, which lie side by side once they are sorted. */
struct mp_case {
    struct mp_candidate *candidate;
    struct mp_use *uses;
    size_t use_count;
    const struct mp_look *looks;
    size_t look_count;
    struct mp_sources *sources;   /* or NULL */
    double weight, charged, cost; /* in the profile's measure */
    bool proven, confirmed;
    enum mp_verdict verdict;
};

/* Fills in the rest of each case. */
void mp_weigh(struct mp_evidence *evidence, struct mp_case *cases, size_t count);

/* Fills in the verdict, and puts the weightiest use first. */
void mp_case_judge(const struct mp_evidence *evidence, struct mp_case *c);
struct mp_finding mp_case_describe(const struct mp_evidence *evidence, struct mp_case *c,
                                   double total, struct mp_arena *arena);
void mp_case_add_to(const struct mp_case *c, double total, struct mp_finding *finding);
