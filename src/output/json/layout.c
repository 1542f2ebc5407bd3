/* A struct's layout as JSON. */
#include "output/json/writers.h"

#include "output/json/summary.h"
#include "output/layout_tables.h"

static void write_member(struct mp_json *json, const struct mp_layout *layout,
                         const struct mp_layout_member *member)
{
    mp_json_open(json, NULL, '{');
    mp_json_text(json, "name", member->name);
    mp_json_text(json, "type", member->type);
    mp_json_number(json, "offset", member->offset);
    mp_json_number(json, "size", member->size);
    mp_json_number(json, "hole", member->hole);
    mp_json_number_if(json, "bits", member->bits, member->bits);
    mp_json_number(json, "line",
                   (mp_layout_start(layout) + member->offset) / layout->facts.line_size);
    mp_json_number(json, "reads", member->reads);
    mp_json_number(json, "writes", member->writes);
    mp_json_real(json, "share", member->share);
    mp_seconds_write(json, "seconds", &layout->summary, member->weight);
    mp_json_bool(json, "read", member->read);
    mp_json_bool(json, "written", member->written);
    mp_json_number(json, "writers", member->writers);
    mp_json_close(json, '}');
}

static void write_use(struct mp_json *json, const struct mp_layout *layout, size_t index)
{
    const struct mp_layout_use *use = &layout->uses.at[index];
    mp_json_open(json, NULL, '{');
    mp_json_real(json, "share", use->share);
    mp_json_open(json, "functions", '[');
    mp_vec_each (function, &use->functions)
        mp_json_text(json, NULL, *function);
    mp_json_close(json, ']');
    mp_json_open(json, "members", '[');
    mp_vec_each (member, &layout->members)
        if (mp_unit_of(layout, member)->uses >> index & 1)
            mp_json_text(json, NULL, member->name);
    mp_json_close(json, ']');
    mp_json_real_if(json, "lines_before", !layout->immovable, use->lines.lines_before);
    mp_json_real_if(json, "lines_after", layout->proposal.kind, use->lines.lines_after);
    mp_json_close(json, '}');
}

static void write_proposal(struct mp_json *json, const struct mp_layout *layout)
{
    const struct mp_proposal *proposal = &layout->proposal;
    MP_AUTOFREE size_t *order = mp_proposed_order(layout);
    mp_json_open(json, "proposal", '{');
    mp_json_text(json, "action", proposal->kind == MP_SPLIT ? "split" : "reorder");
    mp_json_number(json, "size", proposal->size);
    mp_json_number_if(json, "cold_size", proposal->cold_size, proposal->cold_size);
    mp_json_number(json, "alignment", proposal->alignment);
    mp_json_real(json, "lines_before", proposal->lines_before);
    mp_json_real(json, "lines_after", proposal->lines_after);
    mp_json_bool(json, "separates_threads", proposal->separates);
    mp_json_open(json, "members", '[');
    for (size_t i = 0; i < layout->members.count; i++) {
        const struct mp_layout_member *member = &layout->members.at[order[i]];
        const struct mp_unit *unit = mp_unit_of(layout, member);
        mp_json_open(json, NULL, '{');
        mp_json_text(json, "name", member->name);
        mp_json_number(json, "offset", mp_new_offset(layout, member));
        mp_json_number(json, "size", member->size);
        mp_json_bool(json, "cold", unit->cold);
        mp_json_bool(json, "starts_line", unit->starts_line && member->offset == unit->offset);
        mp_json_close(json, '}');
    }
    mp_json_close(json, ']');
    mp_json_close(json, '}');
}

void mp_layout_json(FILE *out, const struct mp_layout *layout)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    struct mp_json json = mp_summary_json(out, &layout->summary);
    mp_json_text(&json, "type", layout->type);
    mp_json_text(&json, "declared", layout->declared);
    mp_json_number(&json, "size", layout->facts.size);
    mp_json_number(&json, "line_size", layout->facts.line_size);
    mp_json_number(&json, "start_in_line", mp_layout_start(layout));
    mp_json_bool(&json, "in_array", layout->facts.in_array);
    mp_json_number(&json, "samples", layout->samples);
    mp_json_number(&json, "untyped_samples", layout->untyped);
    mp_json_real(&json, "share", layout->share);
    mp_json_open(&json, "members", '[');
    mp_vec_each (member, &layout->members)
        write_member(&json, layout, member);
    mp_json_close(&json, ']');
    mp_json_open(&json, "uses", '[');
    for (size_t i = 0; i < layout->uses.count; i++)
        write_use(&json, layout, i);
    mp_json_close(&json, ']');
    if (layout->proposal.kind)
        write_proposal(&json, layout);
    else
        mp_json_text(&json, "proposal", NULL);
    mp_json_text(&json, "advice", mp_layout_advice(layout, &arena));
    mp_json_close(&json, '}');
}
