#include "analysis/report/data_keys.h"

#include "profile/data_name.h"
#include "profile/site.h"

#include <inttypes.h>

enum { MAX_REMEMBERED = 1 << 16 };
static const char UNKNOWN[] = "[unknown]";

struct remembered {
    uint64_t location, site_and_caller, block_and_area;
    const char *names[MP_DATA_ASPECTS];
};

/* Every address has a name of its own, and those texts are kept. So one is made only if `wanted`.
 */
static void name_aspects(struct mp_resolver *resolver, const struct mp_data_access *access,
                         enum mp_data_aspect wanted, const char **names)
{
    struct mp_data_name data_name;
    mp_data_name_find(resolver, access, &data_name);
    Dwarf_Die type;
    uint64_t offset;
    bool anonymous = data_name.storage == MP_STORAGE_HEAP && !data_name.typed;
    names[MP_DATA_OBJECT] = data_name.object ? data_name.object : UNKNOWN;
    if (wanted == MP_DATA_NAME)
        names[MP_DATA_NAME] =
            anonymous        ? mp_resolver_text(resolver, "%s +%#" PRIx64, data_name.object,
                                                access->address - data_name.start)
            : data_name.name ? data_name.name
                             : mp_resolver_text(resolver, "%#" PRIx64, access->address);
    if (data_name.origin && data_name.origin->call_count)
        names[MP_DATA_SITE] = data_name.origin->calls[0];
    if (!mp_data_name_record(&data_name, access->address, &type, &offset))
        return;
    struct mp_strings *strings = &resolver->machine.search.strings;
    struct mp_path path;
    /* The elements of a plain array are all alike. */
    if (!mp_type_is_record(&type) && data_name.path.count) {
        type = data_name.path.parts[data_name.path.count - 1].type;
        offset = access->address - data_name.typed_start -
                 data_name.path.parts[data_name.path.count - 1].offset;
    }
    mp_type_path(strings, &type, offset, access->size, false, &path);
    const char *name = names[MP_DATA_TYPE] = mp_type_name(strings, &type),
               *member = mp_path_text(strings, &path);
    names[MP_DATA_TYPE_OFFSET] =
        mp_resolver_text(resolver, *member ? "%s +%#" PRIx64 " (%s)" : "%s +%#" PRIx64, name,
                         offset, member + (*member == '.'));
    names[MP_DATA_TYPE_LINE] = mp_resolver_text(resolver, "%s: cache-line %" PRIu64, name,
                                                offset / resolver->recording->line_size);
}

uint64_t mp_data_aspect(struct mp_key_context *context, const struct mp_step *step,
                        enum mp_data_aspect aspect)
{
    const struct mp_sample *sample = step->sample;
    if (!sample->addr)
        return (uintptr_t) "N/A";
    struct mp_data_access access = mp_data_access_of(context->resolver, step->space, sample->ip,
                                                     sample->extra.callers, sample->addr);
    access.block = sample->extra.block;
    access.size = sample->extra.size;
    access.locked = step->source.locked;
    if (!context->data.key_words || context->data.count > MAX_REMEMBERED) {
        mp_table_deinit(&context->data);
        context->data = MP_TABLE(struct remembered, 3);
    }
    struct remembered *known = mp_table_get(
        &context->data, MP_KEY(access.location, (uint64_t)access.site << 32 | access.caller,
                               (uint64_t)access.block << 32 | access.area));
    if (!known->names[aspect == MP_DATA_NAME ? MP_DATA_NAME : MP_DATA_OBJECT])
        name_aspects(context->resolver, &access, aspect, known->names);
    return (uintptr_t)(known->names[aspect] ? known->names[aspect] : UNKNOWN);
}
