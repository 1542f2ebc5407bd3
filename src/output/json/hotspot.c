#include "output/json/hotspot.h"

#include "output/json/summary.h"
#include "output/remedies.h"

static void write_texts(struct mp_json *json, const char *key, const mp_texts *texts)
{
    mp_json_open(json, key, '[');
    mp_vec_each (text, texts)
        mp_json_text(json, NULL, *text);
    mp_json_close(json, ']');
}

static void write_measured(struct mp_json *json, const struct mp_measured *measured)
{
    if (!measured->levels_known && !measured->tlb_known && measured->latency <= 0) {
        mp_json_text(json, "measured", NULL);
        return;
    }
    mp_json_open(json, "measured", '{');
    mp_json_real_if(json, "missed_l1", measured->levels_known, measured->beyond_l1);
    mp_json_real_if(json, "missed_l2", measured->levels_known, measured->beyond_l2);
    mp_json_real_if(json, "from_memory", measured->levels_known, measured->from_memory);
    mp_json_real_if(json, "missed_tlb", measured->tlb_known, measured->tlb_missed);
    mp_json_real_if(json, "mean_latency", measured->latency > 0, measured->latency);
    mp_json_close(json, '}');
}

static void write_fix(struct mp_json *json, const struct mp_hotspot *hotspot, enum mp_remedy remedy)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const uint64_t size = remedy == MP_PAD_STRIDE ? mp_padded_stride(hotspot) : 0;
    mp_json_open(json, NULL, '{');
    mp_json_text(json, "action", mp_remedy_name(remedy));
    mp_json_text(json, "advice", mp_remedy_text(hotspot, remedy, &arena));
    mp_json_number_if(json, "size", size, size);
    mp_json_close(json, '}');
}

void mp_hotspot_write(struct mp_json *json, const char *key, const struct mp_summary *summary,
                      const struct mp_hotspot *hotspot)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const struct mp_stream_facts *facts = &hotspot->facts;
    mp_json_open(json, key, '{');
    mp_json_real(json, "share", hotspot->share);
    mp_seconds_write(json, "seconds", summary, hotspot->weight);
    mp_json_number(json, "samples", hotspot->samples);
    mp_json_text(json, "object", hotspot->object);
    write_texts(json, "other_objects", &hotspot->other_objects);
    mp_json_text(json, "allocated_at", hotspot->allocated_at);
    mp_json_text(json, "data", hotspot->data);
    mp_json_text(json, "type", hotspot->type);
    write_texts(json, "members", &hotspot->members);
    mp_json_text(json, "symbol", hotspot->symbol);
    mp_json_text(json, "callee", hotspot->callee);
    mp_json_text(json, "dso", hotspot->dso);
    mp_json_text(json, "srcline", hotspot->srcline);
    mp_json_text(json, "loop_srcline", hotspot->loop);
    mp_json_text(json, "outer_loop_srcline", hotspot->outer_loop);
    mp_json_text(json, "pattern", mp_pattern_name(hotspot->why.pattern));
    mp_json_bool(json, "pattern_inferred", !hotspot->walks);
    mp_json_number_if(json, "stride", facts->steps.stride, facts->steps.stride);
    mp_json_real_if(json, "line_use", facts->line_use > 0, facts->line_use);
    mp_json_number(json, "working_set", facts->range);
    mp_json_number(json, "line_bytes", hotspot->why.touched);
    mp_json_number_if(json, "page_size", facts->page_size, facts->page_size);
    write_measured(json, &facts->measured);
    mp_json_text(json, "cause", mp_cause_name(hotspot->why.cause));
    mp_json_bool(json, "cause_inferred", true);
    mp_json_text(json, "advice", mp_hotspot_advice(hotspot, &arena));
    mp_json_open(json, "fixes", '[');
    mp_array_each (remedy, hotspot->why.remedies, hotspot->why.remedy_count)
        write_fix(json, hotspot, *remedy);
    mp_json_close(json, ']');
    mp_json_bool(json, "suppressed", hotspot->accepted);
    mp_json_bool(json, "fails_gate", hotspot->fails);
    mp_json_close(json, '}');
}

void mp_hotspots_write(struct mp_json *json, const struct mp_hotspots *hotspots)
{
    mp_json_open(json, "hotspots", '[');
    mp_vec_each (hotspot, &hotspots->list)
        mp_hotspot_write(json, NULL, &hotspots->summary, hotspot);
    mp_json_close(json, ']');
}
