#include "output/hotspot_words.h"

#include "output/numbers.h"

#include <inttypes.h>

enum { MOST_OBJECTS = 3 };

const char *mp_hotspot_cost(const struct mp_summary *summary, const struct mp_hotspot *hotspot,
                            struct mp_arena *arena)
{
    if (summary->recording->measure == MP_MEASURE_TIME)
        return mp_arena_format(arena, "%s, %s", mp_seconds(hotspot->weight).text,
                               mp_percent(hotspot->share).text);
    return mp_arena_format(arena, "%s of %s", mp_percent(hotspot->share).text,
                           mp_has_latencies(summary->recording) ? "load latency" : "loads");
}

const char *mp_hotspot_data(const struct mp_hotspot *hotspot)
{
    return hotspot->data ? hotspot->data : hotspot->object ? hotspot->object : "unnamed data";
}

const char *mp_hotspot_code(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    const char *function = hotspot->symbol     ? hotspot->symbol
                           : hotspot->function ? mp_arena_format(arena, "%s+%#" PRIx64,
                                                                 hotspot->dso, hotspot->function)
                                               : hotspot->dso;
    return hotspot->srcline ? mp_arena_format(arena, "%s %s", function, hotspot->srcline)
                            : function;
}

static const char *place_of(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    const char *text = mp_arena_format(arena, "%s samples", mp_count(hotspot->samples).text);
    const mp_texts *others = &hotspot->other_objects;
    if (hotspot->object && (hotspot->data || others->count))
        text = mp_arena_format(arena, "%s on %s", text, hotspot->object);
    for (size_t i = 0; i < MP_MIN(others->count, MOST_OBJECTS); i++)
        text = mp_arena_format(arena, "%s and on %s", text, others->at[i]);
    if (others->count > MOST_OBJECTS)
        text = mp_arena_format(arena, "%s and %zu more", text, others->count - MOST_OBJECTS);
    if (hotspot->callee)
        text = mp_arena_format(arena, "%s, through %s", text, hotspot->callee);
    if (hotspot->loop)
        text = mp_arena_format(arena, "%s, in the loop at %s", text, hotspot->loop);
    return text;
}

static const char *steps_of(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    const struct mp_steps *steps = &hotspot->facts.steps;
    switch (hotspot->why.pattern) {
    case MP_PATTERN_SEQUENTIAL: return "Sequential access";
    case MP_PATTERN_POINTER_CHASE: return "A pointer chase";
    case MP_PATTERN_RANDOM: return steps->gait == MP_GAIT_SEARCH ? "A search" : "Random access";
    case MP_PATTERN_STRIDED:
        return steps->stride ? mp_arena_format(arena, "Stride %s", mp_count(steps->stride).text)
                             : "Strided access";
    case MP_PATTERN_UNKNOWN: break;
    }
    return "Access in an unknown order";
}

static const char *measured_of(const struct mp_measured *measured, struct mp_arena *arena)
{
    const char *text = "";
    if (measured->levels_known)
        text = mp_arena_format(arena, ", %s missed L1, %s missed L2, %s came from memory",
                               mp_percent(measured->beyond_l1).text,
                               mp_percent(measured->beyond_l2).text,
                               mp_percent(measured->from_memory).text);
    if (measured->tlb_known)
        text = mp_arena_format(arena, "%s, %s missed the TLB", text,
                               mp_percent(measured->tlb_missed).text);
    if (measured->latency > 0)
        text = mp_arena_format(arena, "%s, %s cycles a load", text,
                               mp_count((uint64_t)(measured->latency + 0.5)).text);
    return *text ? mp_arena_format(arena, " Measured:%s.", text + 1) : "";
}

const char *mp_hotspot_description(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    const struct mp_stream_facts *facts = &hotspot->facts;
    const char *text = mp_arena_format(arena, "%s. %s%s", place_of(hotspot, arena),
                                       hotspot->walks || !hotspot->why.pattern ? "" : "~",
                                       steps_of(hotspot, arena));
    text =
        mp_arena_format(arena, "%s through a working set of ~%s", text, mp_size(facts->range).text);
    if (facts->page_size)
        text = mp_arena_format(arena, "%s on %s pages", text, mp_size(facts->page_size).text);
    if (facts->headway.bytes_per_second > 0 && hotspot->why.cause == MP_CAUSE_BANDWIDTH)
        text = mp_arena_format(arena, "%s at %s a second", text,
                               mp_size((uint64_t)facts->headway.bytes_per_second).text);
    if (facts->line_use > 0)
        text = mp_arena_format(arena, "%s, using ~%s of each line", text,
                               mp_percent(facts->line_use).text);
    return mp_arena_format(arena, "%s.%s", text, measured_of(&facts->measured, arena));
}
