/* The events that a recording would open, as JSON. */
#include "output/json/writers.h"

#include "output/json/document.h"
#include "output/json/encoder.h"

static void write_event(struct mp_json *json, const struct mp_planned *event)
{
    const struct perf_event_attr *attr = &event->attr;
    MP_AUTOFREE char *cpus = mp_cpuset_text(&event->cpus);
    mp_json_open(json, NULL, '{');
    mp_json_text(json, "name", event->name);
    mp_json_text(json, "pmu", event->pmu);
    mp_json_number(json, "type", attr->type);
    mp_json_hex(json, "config", attr->config);
    mp_json_hex(json, "config1", attr->config1);
    mp_json_hex(json, "config2", attr->config2);
    mp_json_number(json, "precise_ip", attr->precise_ip);
    mp_json_number(json, "leader", event->leader);
    mp_json_text(json, "cpus", event->some_cpus ? cpus : NULL);
    mp_json_number_if(json, "freq", attr->freq, attr->sample_freq);
    mp_json_number_if(json, "period", !attr->freq, attr->sample_period);
    mp_json_hex(json, "sample_type", attr->sample_type);
    mp_json_hex(json, "branch_sample_type", attr->branch_sample_type);
    mp_json_bool(json, "exclude_user", attr->exclude_user);
    mp_json_bool(json, "exclude_kernel", attr->exclude_kernel);
    mp_json_close(json, '}');
}

void mp_plan_json(FILE *out, const struct mp_plan *plan)
{
    struct mp_json json = mp_json_open_document(out);
    mp_json_text(&json, "engine", plan->engine->name);
    mp_json_open(&json, "events", '[');
    mp_vec_each (event, &plan->events)
        write_event(&json, event);
    mp_json_close(&json, ']');
    mp_json_open(&json, "remarks", '[');
    mp_vec_each (remark, &plan->remarks)
        mp_json_text(&json, NULL, *remark);
    mp_json_close(&json, ']');
    mp_json_close(&json, '}');
}
