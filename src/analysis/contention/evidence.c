#include "analysis/contention/evidence.h"

#include "base/radix_sort.h"

void mp_evidence_init(struct mp_evidence *evidence, struct mp_resolver *resolver,
                      const struct mp_summary *summary, uint64_t line_size)
{
    *evidence = (struct mp_evidence){resolver,
                                     summary,
                                     line_size,
                                     .sums = MP_TABLE(struct mp_access_sum, MP_SUM_KEY_SIZE / 8),
                                     .stall_groups = MP_TABLE(struct mp_stall_group, 1),
                                     .stall_links = MP_TABLE(struct mp_stall_link, 2),
                                     .spins = MP_TABLE(struct mp_spin, 1)};
    mp_trials_init(&evidence->trials);
}

void mp_evidence_deinit(struct mp_evidence *evidence)
{
    mp_vec_deinit(&evidence->cases);
    mp_table_deinit(&evidence->sums);
    mp_table_deinit(&evidence->stall_groups);
    mp_table_deinit(&evidence->stall_links);
    mp_table_deinit(&evidence->spins);
    mp_vec_deinit(&evidence->results);
    mp_vec_deinit(&evidence->coincidences);
    mp_trials_deinit(&evidence->trials);
}

struct mp_access_sum *mp_evidence_sum(struct mp_evidence *evidence, uint32_t candidate,
                                      uint64_t size, const struct mp_data_access *access,
                                      struct mp_access_sum sum)
{
    evidence->cases.at[candidate - 1].mapping = access->mapping;
    sum.candidate = candidate;
    sum.offset = (uint16_t)(access->location & (evidence->line_size - 1));
    sum.size = (uint16_t)MP_MIN(size, evidence->line_size - sum.offset);
    sum.site = access->site;
    sum.caller = access->caller;
    sum.area = access->area;
    sum.address = access->address;
    uint64_t key[MP_SUM_KEY_SIZE / 8];
    memcpy(key, &sum, sizeof(key));
    struct mp_access_sum *known = mp_table_find(&evidence->sums, key);
    return known ? known : memcpy(mp_table_insert(&evidence->sums, key), &sum, sizeof(sum));
}

static int by_candidate_and_time(const void *left, const void *right)
{
    const struct mp_probe_result *a = left, *b = right;
    return a->candidate != b->candidate ? MP_COMPARE(a->candidate, b->candidate)
                                        : MP_COMPARE(a->time, b->time);
}

void mp_evidence_finish(struct mp_evidence *evidence)
{
    struct mp_table *table = &evidence->sums;
    struct mp_access_sum *sums = (struct mp_access_sum *)table->entries;
    mp_table_seal(table);
    MP_AUTOFREE uint64_t *order = mp_resize(NULL, table->count, sizeof(*order));
    for (size_t i = 0; i < table->count; i++)
        order[i] = mp_sort_entry(sums[i].candidate, i);
    mp_radix_sort(&order, table->count);
    mp_reorder(sums, sizeof(*sums), order, table->count);
    mp_table_each (struct mp_access_sum, sum, table)
        if (!evidence->cases.at[sum->candidate - 1].sum_count++)
            evidence->cases.at[sum->candidate - 1].sums = sum;

    mp_trials_finish(&evidence->trials);
    mp_vec_sort(&evidence->results, by_candidate_and_time);
    mp_vec_each (result, &evidence->results)
        if (!evidence->cases.at[result->candidate - 1].result_count++)
            evidence->cases.at[result->candidate - 1].results = result;
}

void mp_sum_absorb(struct mp_access_sum *sum, const struct mp_access_sum *other)
{
    sum->weight += other->weight;
    sum->skid += other->skid;
    sum->charged += other->charged;
    sum->transfer_weight += other->transfer_weight;
    sum->samples += other->samples;
    sum->transfers += other->transfers;
    sum->hitm += other->hitm;
    sum->inferred += other->inferred;
    sum->hits += other->hits;
    sum->rival_bytes |= other->rival_bytes;
}

void mp_sum_halve(struct mp_access_sum *sum)
{
    sum->weight /= 2;
    sum->skid /= 2;
    sum->doubtful /= 2;
    sum->transfer_weight /= 2;
}

bool mp_sum_covers(const struct mp_access_sum *rival, const struct mp_access_sum *sum, int shift,
                   bool conflict)
{
    const int distance = sum->offset + shift - rival->offset, size = MP_MAX(sum->size, 1);
    if (rival->code->checks_nil || sum->code->checks_nil)
        return false;
    bool any = !conflict || sum->op & MP_OP_STORE ||
               sum->code->written & mp_neighbourhood_bits(0, (unsigned)size);
    if (distance < MP_MAX(rival->size, 1) && -distance < size && (any || rival->op & MP_OP_STORE))
        return true;
    return (any ? rival->code->accessed : rival->code->written) &
           mp_neighbourhood_bits(distance, (unsigned)size);
}
