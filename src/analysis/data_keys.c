/* The sort keys that name data. */
#include "analysis/datum.h"
#include "analysis/keys.h"
#include "analysis/site.h"

#include <inttypes.h>

enum { MAX_REMEMBERED = 1 << 16 };
static const char UNKNOWN[] = "[unknown]";

struct remembered {
    uint64_t location, site_and_caller, block_and_area;
    const char *names[MP_DATA_ASPECTS];
};

/* Every address has a name of its own, and those texts are kept. So one is made only if `wanted`.
 */
static void name_aspects(struct mp_profile *profile, const struct mp_clue *clue,
                         enum mp_data_aspect wanted, const char **names)
{
    struct mp_datum datum;
    mp_datum_find(profile, clue, &datum);
    Dwarf_Die type;
    uint64_t offset;
    bool anonymous = datum.storage == MP_STORAGE_HEAP && !datum.typed;
    names[MP_DATA_OBJECT] = datum.object ? datum.object : UNKNOWN;
    if (wanted == MP_DATA_NAME)
        names[MP_DATA_NAME] = anonymous    ? mp_profile_text(profile, "%s +%#" PRIx64, datum.object,
                                                             clue->address - datum.start)
                              : datum.name ? datum.name
                                           : mp_profile_text(profile, "%#" PRIx64, clue->address);
    if (datum.origin && datum.origin->call_count)
        names[MP_DATA_SITE] = datum.origin->calls[0];
    if (!mp_datum_record(&datum, clue->address, &type, &offset))
        return;
    struct mp_strings *strings = &profile->machine.search.strings;
    struct mp_path path;
    /* The elements of a plain array are all alike. */
    if (!mp_type_is_record(&type) && datum.path.count) {
        type = datum.path.parts[datum.path.count - 1].type;
        offset = clue->address - datum.typed_start - datum.path.parts[datum.path.count - 1].offset;
    }
    mp_type_path(strings, &type, offset, clue->size, false, &path);
    const char *name = names[MP_DATA_TYPE] = mp_type_name(strings, &type),
               *member = mp_path_text(strings, &path);
    names[MP_DATA_TYPE_OFFSET] =
        mp_profile_text(profile, *member ? "%s +%#" PRIx64 " (%s)" : "%s +%#" PRIx64, name, offset,
                        member + (*member == '.'));
    names[MP_DATA_TYPE_LINE] =
        mp_profile_text(profile, "%s: cache-line %" PRIu64, name, offset / profile->line_size);
}

uint64_t mp_data_aspect(struct mp_lens *lens, const struct mp_step *step,
                        enum mp_data_aspect aspect)
{
    const struct mp_sample *sample = step->sample;
    if (!sample->addr)
        return (uintptr_t) "N/A";
    struct mp_clue clue =
        mp_clue_of(lens->profile, step->space, sample->ip, sample->extra.callers, sample->addr);
    clue.block = sample->extra.block;
    clue.size = sample->extra.size;
    clue.locked = step->source.locked;
    if (!lens->data.key_words || lens->data.count > MAX_REMEMBERED) {
        mp_table_deinit(&lens->data);
        lens->data = MP_TABLE(struct remembered, 3);
    }
    struct remembered *known =
        mp_table_get(&lens->data, MP_KEY(clue.location, (uint64_t)clue.site << 32 | clue.caller,
                                         (uint64_t)clue.block << 32 | clue.area));
    if (!known->names[aspect == MP_DATA_NAME ? MP_DATA_NAME : MP_DATA_OBJECT])
        name_aspects(lens->profile, &clue, aspect, known->names);
    return (uintptr_t)(known->names[aspect] ? known->names[aspect] : UNKNOWN);
}
