#include "analysis/contention/evidence.h"

void mp_evidence_init(struct mp_evidence *evidence, const struct mp_query *query,
                      uint64_t line_size)
{
    *evidence = (struct mp_evidence){.query = query,
                                     .resolver = query->resolver,
                                     .recording = query->resolver->recording,
                                     .line_size = line_size,
                                     .lines = MP_TABLE(struct mp_line, 1),
                                     .streams = MP_TABLE(struct mp_stream, 2),
                                     .uses = MP_TABLE(struct mp_use, MP_USE_KEY_SIZE / 8),
                                     .groups = MP_TABLE(struct mp_stall_group, 1),
                                     .links = MP_TABLE(struct mp_link, 2),
                                     .runners = MP_TABLE(struct mp_runner, 1)};
}

void mp_evidence_deinit(struct mp_evidence *evidence)
{
    mp_table_deinit(&evidence->lines);
    mp_table_deinit(&evidence->streams);
    mp_table_deinit(&evidence->uses);
    mp_table_deinit(&evidence->groups);
    mp_table_deinit(&evidence->links);
    mp_table_deinit(&evidence->runners);
    mp_vec_deinit(&evidence->candidates);
    mp_vec_deinit(&evidence->patterns);
    mp_vec_deinit(&evidence->looks);
}

struct mp_use *mp_evidence_use(struct mp_evidence *evidence, uint32_t candidate, uint64_t size,
                               const struct mp_data_access *access, struct mp_use key)
{
    struct mp_candidate *owner = &evidence->candidates.at[candidate - 1];
    uint64_t width = owner->stride ? owner->stride : evidence->line_size;
    uint32_t block = key.block;
    owner->mapping = access->mapping;
    key.candidate = candidate;
    key.offset = (uint16_t)((access->location - owner->location) % width);
    key.size = (uint16_t)MP_MIN(size, width - key.offset);
    key.site = access->site;
    key.caller = access->caller;
    key.area = access->area;
    key.block = owner->pattern ? block != 0 : block; /* a pattern may run over many blocks */
    uint64_t words[MP_USE_KEY_SIZE / 8];
    memcpy(words, &key, sizeof(words));
    struct mp_use *use = mp_table_find(&evidence->uses, words);
    if (!use) {
        use = mp_table_insert(&evidence->uses, words);
        *use = key;
        use->location = access->location;
        use->address = access->address;
        use->first_block = block;
    }
    return use;
}

uint64_t mp_locate_in(struct mp_resolver *resolver, uint64_t pid, uint64_t tid, uint64_t address)
{
    return mp_resolver_locate(
        resolver, mp_machine_thread(&resolver->machine, (uint32_t)pid, (uint32_t)tid)->space,
        address);
}

uint32_t mp_candidate_at(const struct mp_evidence *evidence, uint64_t location)
{
    const struct mp_line *line =
        mp_table_find(&evidence->lines, MP_KEY(location & -evidence->line_size));
    if (line && line->flags & MP_LINE_OWN)
        return line->candidate;
    mp_vec_each (pattern, &evidence->patterns) {
        const struct mp_candidate *candidate = &evidence->candidates.at[pattern->candidate - 1];
        if (location - candidate->location < candidate->span)
            return pattern->candidate;
    }
    return line ? line->candidate : 0;
}
