#include "output/setup.h"

#include "output/summary.h"
#include "output/text.h"

void mp_plan_text(FILE *out, const struct mp_plan *plan)
{
    struct mp_grid grid;
    fprintf(out, "Engine: %s\n\n", plan->engine->name);
    mp_grid_init(&grid, "srrrrrrrs", "event,type,config,config1,config2,precise,leader,rate,cpus");
    mp_vec_each (event, &plan->events) {
        const struct perf_event_attr *attr = &event->attr;
        MP_AUTOFREE char *cpus = mp_cpuset_text(&event->cpus);
        mp_grid_add(&grid, "%s%s", event->name, event->role == MP_ROLE_BURST ? ", at first" : "");
        mp_grid_add(&grid, "%u", attr->type);
        mp_grid_add(&grid, "%#llx", attr->config);
        mp_grid_add(&grid, "%#llx", attr->config1);
        mp_grid_add(&grid, "%#llx", attr->config2);
        mp_grid_add(&grid, "%u", (unsigned)attr->precise_ip);
        mp_grid_add(&grid, "%zu", event->leader);
        mp_grid_add(&grid,
                    !attr->sample_period ? "none"
                    : attr->freq         ? "%llu Hz"
                                         : "1 in %llu",
                    attr->sample_period);
        mp_grid_add(&grid, "%s", event->some_cpus ? cpus : "all");
    }
    mp_grid_print(&grid, out, 0);
}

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

static struct mp_json open_document(FILE *out, const char *engine)
{
    struct mp_json json = {out, .broken_depth = 2};
    mp_json_open(&json, NULL, '{');
    mp_json_number(&json, "schema", MP_JSON_SCHEMA);
    mp_json_text(&json, "engine", engine);
    return json;
}

void mp_plan_json(FILE *out, const struct mp_plan *plan)
{
    struct mp_json json = open_document(out, plan->engine->name);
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

void mp_diagnosis_text(FILE *out, const struct mp_diagnosis *diagnosis)
{
    enum { COLUMN = 24 };
    mp_vec_each (check, &diagnosis->checks) {
        fprintf(out, "%-15s%-9s", check->name, mp_health_name(check->health));
        mp_continue_paragraph(out, COLUMN, check->detail);
        if (check->remedy)
            mp_paragraph(out, COLUMN, "Remedy: %s", check->remedy);
    }
    fputc('\n', out);
    if (diagnosis->engine)
        fprintf(out, "memprof record will use the engine %s.\n", diagnosis->engine);
    mp_paragraph(out, 0, "Self-test: %s", diagnosis->outcome);
}

void mp_diagnosis_json(FILE *out, const struct mp_diagnosis *diagnosis)
{
    struct mp_json json = open_document(out, diagnosis->engine);
    mp_json_open(&json, "checks", '[');
    mp_vec_each (check, &diagnosis->checks) {
        mp_json_open(&json, NULL, '{');
        mp_json_text(&json, "name", check->name);
        mp_json_text(&json, "status", mp_health_name(check->health));
        mp_json_text(&json, "detail", check->detail);
        mp_json_text(&json, "remedy", check->remedy);
        mp_json_close(&json, '}');
    }
    mp_json_close(&json, ']');
    mp_json_open(&json, "self_test", '{');
    mp_json_bool(&json, "ran", diagnosis->tested);
    mp_json_bool(&json, "found", diagnosis->found);
    mp_json_text(&json, "detail", diagnosis->outcome);
    mp_json_close(&json, '}');
    mp_json_close(&json, '}');
}
