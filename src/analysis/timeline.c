/*
 * A stint is a series of a line's samples from one core. While cores work on a line together,
 * their samples interleave and stints are short. Long stints side by side are turns.
 */
#include "analysis/evidence.h"

enum { LONG_STINT = 3 };

static void settle_previous(struct mp_timeline *timeline)
{
    const struct mp_stint *stint = &timeline->previous;
    bool turn =
        stint->samples >= LONG_STINT && stint->end - stint->start > MP_NEAR_TIME / 2 &&
        (timeline->before_previous >= LONG_STINT || timeline->current.samples >= LONG_STINT);
    if (!turn)
        timeline->concurrent += stint->weight;
}

static void begin_stint(struct mp_timeline *timeline)
{
    settle_previous(timeline);
    timeline->before_previous = timeline->previous.samples;
    timeline->previous = timeline->current;
    timeline->current = (struct mp_stint){0};
}

/* A thread's timer runs only while it does, so two samples one period apart show that it never
 * left. */
static void find_overlap(struct mp_timeline *timeline, const struct mp_sample *sample)
{
    uint64_t elapsed = sample->time - timeline->anchor_time, slack = sample->period / 16;
    if (sample->tid != timeline->anchor_tid && elapsed <= sample->period + slack) {
        timeline->interrupted |= sample->cpu != timeline->anchor_cpu;
        return;
    }
    timeline->overlaps += sample->tid == timeline->anchor_tid && timeline->interrupted &&
                          elapsed + slack - sample->period <= 2 * slack;
    timeline->anchor_time = sample->time;
    timeline->anchor_tid = sample->tid;
    timeline->anchor_cpu = sample->cpu;
    timeline->interrupted = false;
}

void mp_timeline_add(struct mp_timeline *timeline, const struct mp_step *step, uint64_t weight)
{
    const struct mp_sample *sample = step->sample;
    uint32_t cpu = mp_effective_cpu(sample);
    find_overlap(timeline, sample);
    /* A thread that migrates, or one that follows another on its core, takes the line from nobody.
     */
    if (timeline->total && cpu != timeline->cpu && sample->tid != timeline->tid) {
        timeline->foreign_at = timeline->current.end;
        begin_stint(timeline);
    }
    if (!timeline->current.samples++)
        timeline->current.start = sample->time;
    timeline->current.end = sample->time;
    timeline->current.weight += weight;
    timeline->total += weight;
    timeline->cpu = cpu;
    timeline->tid = sample->tid;
    timeline->near_writes += timeline->previous.samples &&
                             mp_effective_op(&step->source) & MP_OP_STORE &&
                             sample->time - timeline->foreign_at <= MP_NEAR_TIME;
}

double mp_timeline_finish(struct mp_timeline *timeline)
{
    if (!timeline->previous.samples)
        return 0;
    begin_stint(timeline);
    settle_previous(timeline);
    return (double)timeline->concurrent / (double)timeline->total;
}
