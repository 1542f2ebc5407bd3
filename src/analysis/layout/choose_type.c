#include "analysis/layout/choose_type.h"

#include "symbols/dwarf/type_search.h"

enum { MOST_LISTED = 5 };

typedef MP_VEC(struct mp_touched_type *) type_list;

static int costliest_first(const void *left, const void *right)
{
    const struct mp_touched_type *const *a = left, *const *b = right;
    return (*a)->weight != (*b)->weight ? MP_COMPARE((*b)->weight, (*a)->weight)
                                        : MP_COMPARE(*b, *a);
}

static enum mp_type_match match_of(const struct mp_touched_type *type, const char *name)
{
    const enum mp_type_match own = mp_type_match(type->name, name),
                             alias =
                                 type->alias ? mp_type_match(type->alias, name) : MP_TYPE_DIFFERS;
    return MP_MAX(own, alias);
}

static const char *names_of(const type_list *types, struct mp_arena *arena)
{
    const char *text = "";
    for (size_t i = 0; i < MP_MIN(types->count, MOST_LISTED); i++)
        text = mp_arena_format(arena, "%s%s%s", text, i ? ", " : "", types->at[i]->name);
    return text;
}

/* Looks through the binaries that were mapped, but for the C library and its like. */
static enum mp_type_match search_binaries(struct mp_resolver *resolver, const char *name,
                                          Dwarf_Die *type)
{
    MP_AUTO(mp_table_deinit) struct mp_table searched = MP_TABLE(uint64_t, 1);
    enum mp_type_match best = MP_TYPE_DIFFERS;
    mp_table_each (struct mp_binary_entry, entry, &resolver->machine.binaries) {
        struct mp_binary *binary = entry->binary;
        Dwarf_Die found;
        if (best == MP_TYPE_SAME || mp_is_runtime_library(binary->path) ||
            mp_table_find(&searched, MP_KEY((uintptr_t)binary)) || !mp_binary_open(binary) ||
            !binary->elf)
            continue;
        mp_table_insert(&searched, MP_KEY((uintptr_t)binary));
        const enum mp_type_match match = mp_search_type(binary, name, &found);
        *type = match > best ? found : *type;
        best = MP_MAX(best, match);
    }
    return best;
}

struct mp_error *mp_choose_type(const struct mp_query *query, struct mp_touches *touches,
                                const char *name, size_t *chosen)
{
    struct mp_strings *strings = &query->resolver->machine.search.strings;
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    MP_AUTOVEC type_list own = {0};
    MP_AUTOVEC type_list matching = {0};
    enum mp_type_match best = MP_TYPE_DIFFERS;
    mp_table_each (struct mp_touched_type, type, &touches->types) {
        const enum mp_type_match match = name ? match_of(type, name) : MP_TYPE_DIFFERS;
        /* Rust does not say where a type is declared. */
        if (mp_declared_at(strings, &type->die, true) ||
            !mp_declared_at(strings, &type->die, false))
            mp_vec_push(&own, type);
        matching.count = match > best ? 0 : matching.count;
        best = MP_MAX(best, match);
        if (match && match == best)
            mp_vec_push(&matching, type);
    }
    mp_vec_sort(&own, costliest_first);
    mp_vec_sort(&matching, costliest_first);
    Dwarf_Die found = {0};
    if (name && best < MP_TYPE_INSTANCE && search_binaries(query->resolver, name, &found) > best) {
        *chosen = mp_table_index(&touches->types, mp_touched_type(touches, strings, &found));
        return NULL;
    }
    if (matching.count > 1 && best != MP_TYPE_SAME)
        return mp_error(MP_ERROR_USAGE, "'%s' can mean several types. Choose one, such as: %s.",
                        name, names_of(&matching, &arena));
    if (matching.count > 1)
        mp_warn(query->diagnostics, "%zu sampled types are called '%s'. This is the costliest.",
                matching.count, name);
    const type_list *candidates = name ? &matching : &own;
    if (candidates->count) {
        *chosen = mp_table_index(&touches->types, candidates->at[0]);
        return NULL;
    }
    if (!name)
        return mp_error(MP_ERROR_UNSUPPORTED,
                        "no sample lies in a struct of the program's own. Build it with -g, or "
                        "name a type.");
    return mp_error(MP_ERROR_UNSUPPORTED, "no struct, class or union is called '%s'. %s%s.", name,
                    own.count ? "The costliest are: " : "Build the program with -g, or see --symfs",
                    names_of(&own, &arena));
}
