#include "analysis/contention/usage.h"

uint64_t mp_datum_start(const struct mp_named_line *line, size_t index)
{
    struct mp_data_name *data = &line->data[index];
    const struct mp_part *last = mp_path_end(&data->path);
    return data->typed ? data->typed_start + (last ? last->offset : 0)
                       : line->finding->accesses[index].address;
}

bool mp_is_same_datum(const struct mp_named_line *line, size_t one, size_t other)
{
    const struct mp_access *accesses = line->finding->accesses;
    return accesses[one].offset == accesses[other].offset ||
           mp_datum_start(line, one) == mp_datum_start(line, other);
}

bool mp_checks_nil(const struct mp_named_line *line, size_t index)
{
    return mp_site_surroundings(&line->resolver->sites, line->where[index].site)->checks_nil;
}

struct mp_usage mp_usage_of(const struct mp_named_line *line, size_t index)
{
    struct mp_usage usage = {0};
    const bool checks_nil = mp_checks_nil(line, index);
    for (size_t i = 0; i < line->finding->access_count; i++) {
        const struct mp_access *access = &line->finding->accesses[i];
        if (!mp_is_same_datum(line, i, index) || mp_checks_nil(line, i) != checks_nil)
            continue;
        *(access->op & MP_OP_STORE ? &usage.writers : &usage.readers) |= UINT64_C(1)
                                                                         << access->tid % 64;
        usage.bytes |= UINT64_C(1) << access->offset * 64 / line->size % 64;
        usage.rival_bytes |= access->rival_bytes;
        usage.samples += access->samples;
        usage.sightings += access->hits + access->hitm;
        usage.shared |= access->verdict == MP_TRUE_SHARING;
    }
    return usage;
}

/*
 * Data with the same writer, or with none, can stay together. Where data changes owner, its writers
 * say nothing, and what counts is whether two cores were met on the two at once.
 */
bool mp_must_part(struct mp_usage a, struct mp_usage b)
{
    if ((!a.writers && !b.writers) || (a.shared && b.shared))
        return false;
    if (a.writers && b.writers && (mp_has_several(a.writers) || mp_has_several(b.writers)))
        return a.rival_bytes & b.bytes || b.rival_bytes & a.bytes;
    return mp_has_several(a.writers | a.readers | b.writers | b.readers) && a.writers != b.writers;
}
