/*
 * A stint is a series of a line's samples from one core. While cores work on a line together,
 * their samples interleave and stints are short. Long stints side by side are turns.
 */
#include "analysis/contention/evidence.h"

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
void mp_runner_add(struct mp_evidence *evidence, const struct mp_sample *sample)
{
    struct mp_runner *runner = mp_table_get(&evidence->runners, MP_KEY(sample->tid));
    bool unbroken = sample->time - runner->time <= sample->period + sample->period / 3;
    for (uint32_t i = 0; i < runner->count; i++) {
        evidence->candidates.at[runner->candidates[i]].meetings++;
        evidence->candidates.at[runner->candidates[i]].overlaps += unbroken;
    }
    runner->count = 0;
    runner->time = sample->time;
}

void mp_runner_ask(struct mp_evidence *evidence, uint32_t tid, const struct mp_candidate *candidate)
{
    struct mp_runner *runner = mp_table_find(&evidence->runners, MP_KEY(tid));
    if (runner && runner->count < MP_COUNT(runner->candidates))
        runner->candidates[runner->count++] = (uint32_t)(candidate - evidence->candidates.at);
}

void mp_timeline_add(struct mp_timeline *timeline, const struct mp_timeline_access *moment)
{
    /* A thread that migrates, or one that follows another on its core, takes the line from nobody.
     */
    if (timeline->total && moment->cpu != timeline->cpu && moment->tid != timeline->tid) {
        timeline->foreign_at = timeline->current.end;
        begin_stint(timeline);
    }
    if (!timeline->current.samples++)
        timeline->current.start = moment->time;
    timeline->current.end = moment->time;
    timeline->current.weight += moment->weight;
    timeline->total += moment->weight;
    timeline->cpu = moment->cpu;
    timeline->tid = moment->tid;
    timeline->near_writes += timeline->previous.samples && moment->writes &&
                             moment->time - timeline->foreign_at <= MP_NEAR_TIME;
}

double mp_timeline_finish(struct mp_timeline *timeline)
{
    if (!timeline->previous.samples)
        return 0;
    begin_stint(timeline);
    settle_previous(timeline);
    return (double)timeline->concurrent / (double)timeline->total;
}
