/* The events that a recording would open, as text. */
#include "output/text/writers.h"

#include "output/text/grid.h"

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
