#include "analysis/latency/streams.h"

#include "mem/steps.h"

enum {
    LEAST_PART = 1000, /* an instruction needs this part of the weight */
    MOST_KEPT = 512,
    RUN = 16, /* successive samples that are kept or dropped together */
    NAMED_SAMPLES = 16,
    L2_CYCLES = 50, /* a load that waits longer for a line on its way has missed L2 */
};

static void add_source(struct mp_stream_sums *sums, const struct mp_step *step)
{
    enum { TLB_UNSTATED = 4 };
    const enum mp_level level = step->source.level;
    const uint64_t weight = step->weight, latency = step->sample->weight;
    const bool waited = level == MP_LEVEL_FILL_BUFFER && latency > L2_CYCLES;
    sums->with_level += level ? weight : 0;
    sums->beyond_l1 += level > MP_LEVEL_L1 ? weight : 0;
    sums->beyond_l2 += level > MP_LEVEL_L2 || waited ? weight : 0;
    sums->from_memory += level >= MP_LEVEL_RAM && level <= MP_LEVEL_CXL ? weight : 0;
    sums->with_tlb +=
        mp_source_column(step->sample->data_src, MP_BY_TLB) != TLB_UNSTATED ? weight : 0;
    sums->tlb_missed += step->source.tlb_miss ? weight : 0;
    sums->latency += latency;
    sums->timed += latency != 0;
}

static void add_sums(struct mp_stream_sums *sums, const struct mp_stream_sums *more)
{
    uint64_t to[sizeof(*sums) / 8], from[MP_COUNT(to)];
    memcpy(to, sums, sizeof(to));
    memcpy(from, more, sizeof(from));
    for (size_t i = 0; i < MP_COUNT(to); i++)
        to[i] += from[i];
    memcpy(sums, to, sizeof(to));
}

/* Whether to keep the next sample. A full list loses every other run, and so will those to come. */
static bool makes_room(struct mp_stream_site *site)
{
    if (site->offered++ / RUN & site->thinning)
        return false;
    if (site->kept.count < MOST_KEPT)
        return true;
    site->kept.count /= 2;
    for (size_t i = RUN; i < site->kept.count; i++)
        site->kept.at[i] = site->kept.at[i / RUN * 2 * RUN + i % RUN];
    site->thinning = site->thinning * 2 + 1;
    return true;
}

static void add_sample(struct mp_resolver *resolver, const struct mp_step *step,
                       struct mp_streams *streams)
{
    const struct mp_sample *sample = step->sample;
    const uint64_t address = mp_sample_object(sample);
    const uint32_t caller = sample->extra.callers[0] ? mp_sampled_access(resolver, step).caller : 0;
    struct mp_stream_site *site = mp_table_get(
        &streams->sites, MP_KEY(mp_site_find(&resolver->sites, step->space, sample->ip), caller));
    site->size = MP_MAX(site->size, sample->extra.size);
    site->sums.samples++;
    site->sums.weight += step->weight;
    site->sums.stores += step->source.op == MP_OP_STORE ? step->weight : 0;
    const bool measured = resolver->recording->measure != MP_MEASURE_TIME;
    if (measured)
        add_source(&site->sums, step);
    /* Hardware samples loads alike, however fast they are. Hits say nothing of the slow ones. */
    if (!address || site->sums.weight < streams->weight / LEAST_PART ||
        (measured && step->source.level == MP_LEVEL_L1 && !step->source.tlb_miss) ||
        !makes_room(site))
        return;
    mp_vec_push(&site->kept, {mp_sampled_access(resolver, step), sample->time, step->weight,
                              sample->data_page_size, sample->pid, sample->tid, sample->addr,
                              !sample->addr && sample->extra.flags & MP_ACCESS_BORROWED});
}

static bool is_candidate(struct mp_resolver *resolver, const struct mp_levels *levels,
                         const struct mp_step *step)
{
    const struct mp_extra *extra = &step->sample->extra;
    return (mp_sample_object(step->sample) || extra->resolution == MP_UNKNOWN_BASE) &&
           !(extra->flags & MP_ACCESS_FRAME) && step->source.transfer == MP_TRANSFER_NONE &&
           !mp_levels_lookup(levels, resolver, step).contended;
}

static void read_recording(const struct mp_query *query, const struct mp_levels *levels,
                           struct mp_streams *streams)
{
    struct mp_resolver *resolver = query->resolver;
    MP_AUTO(mp_pass_deinit) struct mp_pass pass;
    mp_pass_init(&pass, query, MP_PASS_SUMMARY);
    for (struct mp_step *step; (step = mp_pass_next(&pass));) {
        if (!step->sample && step->record.note == MP_NOTE_WALK)
            mp_walk_store_add(&streams->walks, resolver, &step->record);
        /* Hardware does not tell how long a store took. */
        if (!step->sample ||
            (resolver->recording->measure != MP_MEASURE_TIME && step->source.op == MP_OP_STORE))
            continue;
        streams->weight += step->weight;
        if (is_candidate(resolver, levels, step))
            add_sample(resolver, step, streams);
        else /* its function may be one that prefetches */
            mp_site_find(&resolver->sites, step->space, step->sample->ip);
    }
    streams->summary = pass.summary;
}

const struct mp_kept_sample *mp_typical_sample(struct mp_resolver *resolver,
                                               const struct mp_stream_site *site,
                                               struct mp_data_name *data)
{
    struct vote {
        uint64_t object, weight;
        const struct mp_kept_sample *sample;
    } best = {0};
    MP_AUTO(mp_table_deinit) struct mp_table votes = MP_TABLE(struct vote, 1);
    const size_t count = MP_MIN(site->kept.count, NAMED_SAMPLES);
    for (size_t i = 0; i < count; i++) {
        const struct mp_kept_sample *kept = &site->kept.at[i * site->kept.count / count];
        mp_data_name_find(resolver, &kept->access, data);
        struct vote *vote = mp_table_get(&votes, MP_KEY((uintptr_t)data->object));
        /* Samples whose block is not known yet must not outvote those that name it. */
        vote->weight += kept->weight * (data->storage == MP_STORAGE_OTHER ? 1 : 4);
        vote->sample = !vote->sample || (kept->exact && data->typed) ? kept : vote->sample;
        best = vote->weight >= best.weight ? *vote : best;
    }
    if (best.sample)
        mp_data_name_find(resolver, &best.sample->access, data);
    return best.sample;
}

/* An instruction with enough weight. Those of one stream have the same `key`. */
struct placed {
    const struct mp_stream_site *site;
    uint64_t offset;
    struct {
        uint64_t owner, loop, caller;
        const char *object;
        uint64_t size_class; /* one place may allocate both a table and its nodes */
        uint64_t stride;     /* or one of the following */
    } key;
};

#define UNKNOWN_STRIDE 0
#define NO_STRIDE UINT64_MAX

static int by_address(const void *left, const void *right)
{
    const struct placed *a = left, *b = right;
    return a->key.owner != b->key.owner ? MP_COMPARE(a->key.owner, b->key.owner)
           : a->offset != b->offset     ? MP_COMPARE(a->offset, b->offset)
                                        : MP_COMPARE(a->key.caller, b->key.caller);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct placed *a = left, *b = right;
    return a->site->sums.weight != b->site->sums.weight
               ? MP_COMPARE(b->site->sums.weight, a->site->sums.weight)
               : MP_COMPARE(a->site, b->site);
}

static uint64_t walked_stride(const struct mp_site_walks *known, uint64_t size, uint64_t line_size)
{
    MP_AUTOVEC mp_walk_list walks = {0};
    mp_vec_each (walk, &known->walks)
        mp_vec_push(&walks, walk);
    const struct mp_steps steps = mp_steps_of(walks.at, walks.count, MP_MAX(size, 1), line_size);
    return steps.gait == MP_GAIT_STEADY  ? steps.stride
           : steps.gait == MP_GAIT_STILL ? NO_STRIDE - 1
                                         : NO_STRIDE;
}

static void place(struct mp_resolver *resolver, const struct mp_streams *streams,
                  struct mp_loop_finder *finder, struct placed *placed)
{
    const struct mp_stream_site *site = placed->site;
    const struct mp_site_walks *walks = mp_table_find(&streams->walks, &site->site);
    struct mp_loop loop = {.start = placed->offset};
    struct mp_data_name data;
    mp_site_loop(finder, mp_site_at(&resolver->sites, (uint32_t)site->site), &loop);
    placed->key.loop = loop.start;
    placed->key.stride =
        walks ? walked_stride(walks, site->size, resolver->recording->line_size) : loop.laps.stride;
    if (mp_typical_sample(resolver, site, &data)) {
        placed->key.object = data.object;
        placed->key.size_class = (uint64_t)__builtin_clzll(data.size | 1) / 4;
    }
}

static const struct mp_site_walks *loop_walks(const struct mp_streams *streams,
                                              const struct placed *all, size_t count,
                                              const struct placed *placed)
{
    mp_array_each (other, all, count) {
        const struct mp_site_walks *walks = mp_table_find(&streams->walks, &other->site->site);
        if (walks && other->key.owner == placed->key.owner && other->key.loop == placed->key.loop)
            return walks;
    }
    return NULL;
}

/* An instruction whose steps are unknown goes with the heaviest stream on its object. */
static void group_sites(struct mp_resolver *resolver, struct mp_streams *streams)
{
    MP_AUTOVEC MP_VEC(struct placed) heavy = {0};
    mp_table_each (struct mp_stream_site, each, &streams->sites) {
        const struct mp_site *site = mp_site_at(&resolver->sites, (uint32_t)each->site);
        if (each->sums.weight * LEAST_PART >= streams->weight)
            mp_vec_push(&heavy, {each, site->offset, {site->owner, .caller = each->caller}});
    }
    mp_vec_sort(&heavy, by_address);
    MP_AUTO(mp_loop_finder_deinit) struct mp_loop_finder finder = {0};
    mp_vec_each (placed, &heavy)
        place(resolver, streams, &finder, placed);
    mp_vec_sort(&heavy, heaviest_first);
    MP_AUTO(mp_table_deinit) struct mp_table known = MP_TABLE(uint64_t[6], 6);
    mp_vec_each (placed, &heavy) {
        for (size_t i = 0; i < heavy.count && placed->key.stride == UNKNOWN_STRIDE; i++)
            if (memcmp(&heavy.at[i].key, &placed->key, sizeof(placed->key) - sizeof(uint64_t)) == 0)
                placed->key.stride = heavy.at[i].key.stride;
        uint64_t key[6];
        memcpy(key, &placed->key, sizeof(key));
        const size_t index = mp_table_index(&known, mp_table_get(&known, key));
        if (index == streams->list.count)
            mp_vec_push(&streams->list,
                        {.loop_walks = loop_walks(streams, heavy.at, heavy.count, placed)});
        mp_vec_push(&streams->list.at[index].sites, placed->site);
        add_sums(&streams->list.at[index].sums, &placed->site->sums);
    }
}

void mp_streams_collect(const struct mp_query *query, const struct mp_levels *levels,
                        struct mp_streams *streams)
{
    *streams =
        (struct mp_streams){.sites = MP_TABLE(struct mp_stream_site, 2), .walks = mp_walk_store()};
    read_recording(query, levels, streams);
    group_sites(query->resolver, streams);
}

void mp_streams_deinit(struct mp_streams *streams)
{
    mp_table_each (struct mp_stream_site, site, &streams->sites)
        mp_vec_deinit(&site->kept);
    mp_vec_each (stream, &streams->list)
        mp_vec_deinit(&stream->sites);
    mp_table_deinit(&streams->sites);
    mp_walk_store_deinit(&streams->walks);
    mp_vec_deinit(&streams->list);
}
