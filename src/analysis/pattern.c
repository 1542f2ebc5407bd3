/*
 * Arrays that several threads walk. Each of their lines gets too few samples to judge, but the
 * addresses of one instruction lie on a lattice, and that shows which bytes of every element it
 * uses.
 */
#include "analysis/evidence.h"

enum { MIN_SAMPLES = 8, MIN_LINES = 6, MAX_WALKERS = 1024, MAX_PATTERNS = 64, MAX_STRIDE = 4096 };
enum { DENSE_SAMPLES_PER_LINE = 8, SHARED_LINES_NEEDED = 3, CACHED_BYTES = 8 << 20 };

typedef MP_VEC(struct mp_stream *) stream_list;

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
    uint64_t low, high, stride, weight, samples, forward;
    bool writes, threads;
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
        sum.threads |= stream->granule_and_tid != members->at[0]->granule_and_tid;
    }
    return sum;
}

/*
 * Threads that pick elements of a huge array at random almost never meet in a cache. Dense samples
 * would show a meeting, and the few lines on which they do are better judged alone.
 */
static bool can_meet(struct mp_evidence *evidence, const struct summary *sum, uint64_t granule,
                     bool dense)
{
    bool sweeping = sum->forward * 10 >= sum->samples * 7 || sum->forward * 10 <= sum->samples * 3;
    if (sum->high - sum->low > CACHED_BYTES)
        return sweeping && sum->stride <= evidence->profile->line_size;
    size_t shared = 0;
    mp_table_each (struct mp_line, line, &evidence->lines)
        shared += line->location - (granule | sum->low) <= sum->high - sum->low &&
                  line->flags & MP_LINE_THREADS;
    return shared >= SHARED_LINES_NEEDED ||
           (!dense && sweeping && sum->stride <= evidence->profile->line_size);
}

static void add_pattern(struct mp_evidence *evidence, const stream_list *members)
{
    const uint64_t line_size = evidence->profile->line_size,
                   granule = members->at[0]->granule_and_tid >> 32 << 32;
    struct summary sum = summarize(members);
    uint64_t start = sum.low & -line_size,
             span = MP_MIN((sum.high | (line_size - 1)) + 1 - start, UINT32_MAX);
    bool dense = sum.samples * MP_MAX(line_size, sum.stride) >= DENSE_SAMPLES_PER_LINE * span;
    if (!sum.threads || !sum.writes || sum.stride > MAX_STRIDE ||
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

void mp_find_patterns(struct mp_evidence *evidence)
{
    const uint64_t line_size = evidence->profile->line_size;
    MP_AUTOVEC stream_list walkers = {0};
    MP_AUTOVEC stream_list members = {0};
    mp_table_each (struct mp_stream, stream, &evidence->streams)
        if (stream->samples >= MIN_SAMPLES &&
            stream->high - stream->low >= MIN_LINES * MP_MAX(line_size, stream->stride))
            mp_vec_push(&walkers, stream);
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
            add_pattern(evidence, &members);
            tried++;
        }
    }
}

uint32_t mp_candidate_at(const struct mp_evidence *evidence, uint64_t location)
{
    const struct mp_line *line =
        mp_table_find(&evidence->lines, MP_KEY(location & -evidence->profile->line_size));
    if (line && line->flags & MP_LINE_OWN)
        return line->candidate;
    mp_vec_each (pattern, &evidence->patterns) {
        const struct mp_candidate *candidate = &evidence->candidates.at[pattern->candidate - 1];
        if (location - candidate->location < candidate->span)
            return pattern->candidate;
    }
    return line ? line->candidate : 0;
}
