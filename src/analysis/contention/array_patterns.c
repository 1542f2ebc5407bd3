/*
 * Arrays that several threads walk. Each of their lines gets too few samples to judge, but the
 * addresses of one instruction lie on a lattice, and that shows which bytes of every element it
 * uses.
 */
#include "analysis/contention/evidence.h"

#include <math.h>

enum { MIN_SAMPLES = 8, MIN_LINES = 6, MAX_WALKERS = 1024, MAX_PATTERNS = 64, MAX_STRIDE = 4096 };
enum { DENSE_SAMPLES_PER_LINE = 8, SHARED_LINES_NEEDED = 3 };

enum { MAX_STREAMS = 1 << 18, LOOP_BYTES = 256, NEIGHBOURS_EXPECTED = 60 };

typedef MP_VEC(struct mp_stream *) stream_list;

/* Whether a distance is short, in an array whose end is followed by its start. */
static bool is_short(int64_t distance, int64_t span)
{
    int64_t rest = llabs(distance) % span;
    return 8 * MP_MIN(rest, span - rest) <= span;
}

/* However many laps a steady sweep makes between two samples, equal times take it equally far. */
static void follow_pace(struct mp_stream *stream, uint64_t time, int64_t step)
{
    int64_t span = stream->high - stream->low;
    uint64_t interval = time - stream->time;
    bool as_long =
        MP_MAX(interval, stream->interval) - MP_MIN(interval, stream->interval) <= interval / 16;
    if (span && as_long && !is_short(step, span)) {
        stream->repeats++;
        stream->in_step += is_short(step - stream->step, span);
    }
    stream->time = time;
    stream->interval = interval;
    stream->step = step;
}

void mp_stream_extend(struct mp_table *streams, const struct mp_step *step, uint64_t location)
{
    const uint64_t key[] = {location >> 32 << 32 | step->sample->tid, step->sample->ip};
    struct mp_stream *stream =
        streams->count < MAX_STREAMS ? mp_table_get(streams, key) : mp_table_find(streams, key);
    uint32_t at = (uint32_t)location;
    if (!stream)
        return;
    if (!stream->samples++)
        stream->low = stream->high = stream->last = at;
    int64_t distance = (int64_t)at - stream->last;
    stream->stride = (uint32_t)mp_gcd((uint64_t)llabs(distance), stream->stride);
    stream->forward += distance > 0;
    stream->last = at;
    stream->low = MP_MIN(stream->low, at);
    stream->high = MP_MAX(stream->high, at);
    stream->weight += step->weight;
    stream->writes |= (mp_effective_op(&step->source) & MP_OP_STORE) != 0;
    follow_pace(stream, step->sample->time, distance);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct mp_stream *a = *(struct mp_stream *const *)left,
                           *b = *(struct mp_stream *const *)right;
    return a->weight != b->weight ? MP_COMPARE(b->weight, a->weight) : MP_COMPARE(a, b);
}

static bool walk_together(const struct mp_stream *a, const struct mp_stream *b, uint64_t line_size)
{
    int64_t common = (int64_t)MP_MIN(a->high, b->high) - MP_MAX(a->low, b->low);
    int64_t either = (int64_t)MP_MAX(a->high, b->high) - MP_MIN(a->low, b->low);
    uint64_t stride = mp_gcd(a->stride, b->stride);
    if (a->granule_and_tid >> 32 != b->granule_and_tid >> 32 || 2 * common < either)
        return false;
    return !stride || stride % line_size ||
           a->low % stride / line_size == b->low % stride / line_size;
}

struct summary {
    uint64_t low, high, stride, weight, samples, forward, repeats, in_step;
    double pairs; /* of samples from different threads */
    bool writes;
};

static struct summary summarize(const stream_list *members)
{
    struct summary sum = {.low = UINT32_MAX};
    mp_vec_each (member, members) {
        const struct mp_stream *stream = *member;
        sum.low = MP_MIN(sum.low, stream->low);
        sum.high = MP_MAX(sum.high, stream->high);
        sum.stride = mp_gcd(sum.stride, stream->stride);
        sum.weight += stream->weight;
        sum.samples += stream->samples;
        sum.forward += stream->forward;
        sum.writes |= stream->writes;
        sum.repeats += stream->repeats;
        sum.in_step += stream->in_step;
        for (struct mp_stream **other = members->at; other < member; other++)
            if ((*other)->granule_and_tid != stream->granule_and_tid)
                sum.pairs += (double)(*other)->samples * stream->samples;
    }
    return sum;
}

/* Random picks go forward half the time, and are in step a quarter of it. */
static bool is_sweep(const struct summary *sum)
{
    double repeats = (double)sum->repeats, excess = (double)sum->in_step - repeats / 4;
    return sum->forward * 10 >= sum->samples * 7 || sum->forward * 10 <= sum->samples * 3 ||
           excess > MP_MAX(repeats / 4, 4 * sqrt(repeats * 3 / 16));
}

/*
 * Sparse samples seldom catch two threads on one line, so nearby lines stand in. Unless each thread
 * keeps to chunks of its own, those show different threads about as often as any two samples do.
 */
static bool are_mingled(const struct mp_evidence *evidence, const struct summary *sum,
                        uint64_t start, uint64_t reach)
{
    double mixed = 0, alike = 0, samples = (double)sum->samples;
    mp_table_each (struct mp_line, line, &evidence->lines) {
        for (uint64_t i = 1; i <= reach && line->location - start <= sum->high - sum->low; i++) {
            const struct mp_line *next =
                mp_table_find_word(&evidence->lines, line->location + i * evidence->line_size);
            mixed += next && next->tid != line->tid;
            alike += next && next->tid == line->tid;
        }
    }
    return mixed > 0.6 * (mixed + alike) * sum->pairs / (samples * samples / 2);
}

/* Threads that pick elements of a huge array at random almost never meet in a cache. */
static bool can_meet(struct mp_evidence *evidence, const struct summary *sum, uint64_t granule,
                     bool dense)
{
    const uint64_t line_size = evidence->line_size, span = sum->high - sum->low,
                   start = granule | (sum->low & -line_size);
    if (span > MP_CACHED_BYTES)
        return is_sweep(sum) && sum->stride <= line_size;
    double expected = sum->pairs * (double)line_size / (double)span, sampled = 0, shared = 0;
    mp_table_each (struct mp_line, line, &evidence->lines) {
        sampled += line->location - start <= span;
        shared += line->location - start <= span && line->flags & MP_LINE_THREADS;
    }
    /* A few may be only those on which chunks end. They are better judged alone. */
    bool enough = shared >= MP_MAX(SHARED_LINES_NEEDED, MP_MIN(expected, sampled / 4) / 8);
    if (dense || sum->stride > line_size)
        return enough;
    /* In lines. The second bound keeps the time linear where other code was sampled on many. */
    double reach =
        MP_MIN(NEIGHBOURS_EXPECTED / expected / 2, 4 * (double)span / (double)line_size / sampled);
    return (enough || expected < NEIGHBOURS_EXPECTED / 2.0) &&
           (shared * 8 > sampled || are_mingled(evidence, sum, start, (uint64_t)ceil(reach)));
}

static void add_pattern(struct mp_evidence *evidence, const stream_list *members)
{
    const uint64_t line_size = evidence->line_size,
                   granule = members->at[0]->granule_and_tid >> 32 << 32;
    struct summary sum = summarize(members);
    uint64_t start = sum.low & -line_size,
             span = MP_MIN((sum.high | (line_size - 1)) + 1 - start, UINT32_MAX);
    bool dense = sum.samples * MP_MAX(line_size, sum.stride) >= DENSE_SAMPLES_PER_LINE * span;
    if (sum.pairs <= 0 || !sum.writes || sum.stride > MAX_STRIDE ||
        !can_meet(evidence, &sum, granule, dense))
        return;
    mp_vec_push(&evidence->candidates,
                {.location = granule | start,
                 .span = (uint32_t)span,
                 .stride = (uint32_t)(sum.stride % line_size ? sum.stride : line_size),
                 .dense = dense,
                 .pattern = (uint32_t)evidence->patterns.count + 1,
                 .node = -1});
    mp_vec_push(&evidence->patterns, {(uint32_t)evidence->candidates.count});
    mp_vec_each (member, members)
        (*member)->candidate = (uint32_t)evidence->candidates.count;
    mp_table_each (struct mp_line, line, &evidence->lines)
        if (line->location - (granule | start) < span && line->weight * 4 > sum.weight)
            line->flags |= MP_LINE_OWN;
}

/* A store hardly stalls after a load of its line, so it may be sampled too seldom to be a walker.
 */
static void add_rare_stores(const stream_list *stores, stream_list *members)
{
    size_t walkers = members->count;
    mp_vec_each (each, stores) {
        struct mp_stream *store = *each;
        for (size_t i = 0; i < walkers && !store->candidate; i++) {
            const struct mp_stream *walker = members->at[i];
            if (store->granule_and_tid == walker->granule_and_tid &&
                store->ip - walker->ip < LOOP_BYTES && store->low >= walker->low &&
                store->high <= walker->high && (store->low - walker->low) % walker->stride == 0 &&
                store->stride % walker->stride == 0) {
                mp_vec_push(members, store);
                break;
            }
        }
    }
}

void mp_find_patterns(struct mp_evidence *evidence)
{
    const uint64_t line_size = evidence->line_size;
    MP_AUTOVEC stream_list walkers = {0};
    MP_AUTOVEC stream_list stores = {0};
    MP_AUTOVEC stream_list members = {0};
    mp_table_each (struct mp_stream, stream, &evidence->streams) {
        if (stream->samples >= MIN_SAMPLES &&
            stream->high - stream->low >= MIN_LINES * MP_MAX(line_size, stream->stride))
            mp_vec_push(&walkers, stream);
        else if (stream->samples < MIN_SAMPLES && stream->writes)
            mp_vec_push(&stores, stream);
    }
    mp_vec_sort(&stores, heaviest_first);
    stores.count = MP_MIN(stores.count, MAX_WALKERS);
    mp_vec_sort(&walkers, heaviest_first);
    walkers.count = MP_MIN(walkers.count, MAX_WALKERS);
    for (size_t seed = 0, tried = 0; seed < walkers.count && tried < MAX_PATTERNS; seed++) {
        const struct mp_stream *first = walkers.at[seed];
        members.count = 0;
        for (size_t i = seed; first && i < walkers.count; i++) {
            if (walkers.at[i] && walk_together(first, walkers.at[i], line_size)) {
                mp_vec_push(&members, walkers.at[i]);
                walkers.at[i] = NULL;
            }
        }
        if (members.count > 1) {
            add_rare_stores(&stores, &members);
            add_pattern(evidence, &members);
            tried++;
        }
    }
}
