#include "output/folded/stacks.h"

#include "base/clock.h"
#include "output/names.h"

#include <inttypes.h>

struct line {
    const char *text;
    uint64_t weight;
};

static void add_frame(mp_bytes *line, const char *name, bool label)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    mp_put(line, ";", line->count > 0);
    mp_put(line, "[", label);
    for (name = mp_clean(&arena, name); *name; name++)
        mp_put(line, *name == ';' ? ":" : name, 1);
    mp_put(line, "]", label);
}

static void add_calls(mp_bytes *line, const struct mp_stacks *stacks, const struct mp_call *call)
{
    if (call->caller)
        add_calls(line, stacks, mp_caller_of(stacks, call));
    const struct mp_code_place *place = mp_table_at(&stacks->places, call->place);
    for (size_t i = place->count; i-- > 0;)
        add_frame(line, place->frames[i].function, false);
}

static int by_text(const void *left, const void *right)
{
    return strcmp(((const struct line *)left)->text, ((const struct line *)right)->text);
}

void mp_stacks_folded(FILE *out, const struct mp_stacks *stacks)
{
    const struct mp_summary *summary = &stacks->summary;
    MP_AUTO(mp_strings_deinit) struct mp_strings texts = {0};
    MP_AUTO(mp_table_deinit) struct mp_table lines = MP_TABLE(struct line, 1);
    MP_AUTOVEC mp_bytes text = {0};
    struct mp_stack stack;
    bool events = false;
    for (size_t i = 0, first = 0; i < stacks->rows.count && !events; i++) {
        mp_stacks_row(stacks, i, &stack);
        first = i ? first : stack.group;
        events = stack.group != first;
    }
    for (size_t i = 0; i < stacks->rows.count; i++) {
        mp_stacks_row(stacks, i, &stack);
        text.count = 0;
        if (events)
            add_frame(&text, summary->recording->groups.at[stack.group], false);
        add_frame(&text, stack.comm, false);
        add_calls(&text, stacks, stack.call);
        for (size_t k = 0; k < stacks->options.key_count; k++)
            add_frame(&text, stack.labels[k].text, true);
        uint64_t key = (uintptr_t)mp_intern_n(&texts, (const char *)text.at, text.count);
        ((struct line *)mp_table_get(&lines, &key))->weight += stack.weight;
    }
    mp_table_sort(&lines, by_text);
    uint64_t unit = summary->recording->measure == MP_MEASURE_TIME ? MP_US : 1;
    mp_table_each (struct line, line, &lines)
        fprintf(out, "%s %" PRIu64 "\n", line->text, (line->weight + unit / 2) / unit);
}
