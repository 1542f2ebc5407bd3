#include "analysis/latency/facts.h"

#include "base/median.h"

#include <math.h>

enum {
    LEAST_ADDRESSES = 4,
    ENOUGH_ADDRESSES = 16,
    LARGEST_NODE = 1024, /* a larger heap block may be an array, unless its type says otherwise */
};
/* Nothing real is larger, and arithmetic on such strides cannot overflow. */
#define LONGEST_STRIDE (UINT64_C(1) << 40)

typedef MP_VEC(uint64_t) number_list;

/* What is looked at for one stream. */
struct study {
    struct mp_resolver *resolver;
    const struct mp_stream *stream;
    struct mp_examined *out;
    mp_walk_list walks;
    MP_VEC(struct mp_timed_access) accesses; /* of one thread if it has enough, in time order */
    number_list addresses;                   /* theirs, and the walks' if they are few */
    number_list own;                         /* those of the main instruction alone */
    mp_pieces pieces;
    bool outdated; /* most samples came after the last walk */
    bool complete; /* no piece is missing */
};

static void study_deinit(struct study *study)
{
    mp_vec_deinit(&study->walks);
    mp_vec_deinit(&study->accesses);
    mp_vec_deinit(&study->addresses);
    mp_vec_deinit(&study->own);
    mp_vec_deinit(&study->pieces);
}

/* Where the recording does not describe them, they are those of a common server core. */
static struct mp_caches caches_of(const struct mp_recording *recording)
{
    struct mp_caches caches = {recording->line_size, 32 << 10, 8, 1 << 20, 16 << 20};
    bool seen[4] = {false};
    mp_vec_each (cache, &recording->header->topology.caches) {
        const size_t level = MP_MIN(cache->level, 3);
        if (cache->bytes < caches.line || cache->bytes > LONGEST_STRIDE || !level || seen[level])
            continue;
        seen[level] = true;
        *(uint64_t *[]){&caches.l1, &caches.l2, &caches.last}[level - 1] = cache->bytes;
        /* An L1 is indexed within the page, so each way holds 4 KiB at most. */
        if (level == 1)
            caches.l1_ways = cache->ways ? cache->ways : MP_MAX(cache->bytes / 4096, 1);
    }
    caches.last = seen[2] && !seen[3] ? caches.l2 : caches.last;
    return caches;
}

static struct mp_measured measured_of(const struct mp_stream_sums *sums)
{
    const double levels = (double)MP_MAX(sums->with_level, 1);
    return (struct mp_measured){sums->with_level * 2 > sums->weight,
                                sums->with_tlb * 2 > sums->weight,
                                (double)sums->beyond_l1 / levels,
                                (double)sums->beyond_l2 / levels,
                                (double)sums->from_memory / levels,
                                (double)sums->tlb_missed / (double)sums->weight,
                                (double)sums->latency / (double)MP_MAX(sums->timed, 1)};
}

/* The heaviest instruction that has walks, unless it is a minor one. */
static const struct mp_stream_site *main_site(const struct mp_streams *streams,
                                              const struct mp_stream *stream)
{
    mp_vec_each (site, &stream->sites)
        if ((*site)->sums.weight * 4 >= stream->sites.at[0]->sums.weight &&
            mp_table_find(&streams->walks, &(*site)->site))
            return *site;
    return stream->sites.at[0];
}

static int by_time(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_timed_access *)left)->time,
                      ((const struct mp_timed_access *)right)->time);
}

/* If the host stalls a virtual CPU, both timers expire and sample the same access twice. */
static bool is_echo(const struct mp_kept_sample *before, const struct mp_kept_sample *kept)
{
    return kept->access.address == before->access.address &&
           kept->time - before->time < MP_SAME_ACCESS;
}

/* Threads often take a part of the data each, and each has caches of its own. */
static void gather_samples(struct study *study)
{
    const struct mp_kept_sample *typical = study->out->sample;
    for (int any_thread = 0; any_thread < 2 && study->accesses.count < ENOUGH_ADDRESSES;
         any_thread++) {
        study->accesses.count = study->own.count = 0;
        mp_vec_each (site, &study->stream->sites) {
            mp_vec_each (kept, &(*site)->kept) {
                if (!kept->exact || kept->pid != typical->pid ||
                    (kept->tid != typical->tid && !any_thread) ||
                    (kept > (*site)->kept.at && is_echo(kept - 1, kept)))
                    continue;
                mp_vec_push(&study->accesses,
                            {kept->access.address, kept->time, (*site)->site, kept->weight});
                if (*site == study->out->site)
                    mp_vec_push(&study->own, kept->access.address);
            }
        }
    }
    mp_vec_sort(&study->accesses, by_time);
    mp_vec_each (access, &study->accesses)
        mp_vec_push(&study->addresses, access->address);
}

/* An instruction may serve other callers and other data, so a walk must lie among its samples. */
static void gather_walks(struct study *study, const struct mp_site_walks *all)
{
    uint64_t low = UINT64_MAX, high = 0;
    size_t exact = 0;
    mp_vec_each (kept, &study->out->site->kept) {
        low = MP_MIN(low, kept->access.address);
        high = MP_MAX(high, kept->access.address);
        exact += kept->exact;
    }
    const __auto_type kept = &study->out->site->kept;
    study->outdated = all && all->latest < kept->at[kept->count / 3].time;
    const uint64_t margin = (high - low) / 4 + 4096;
    mp_array_each (walk, all ? all->walks.at : NULL, all->walks.count)
        if (walk->head.pid == study->out->sample->pid &&
            (exact < ENOUGH_ADDRESSES / 2 ||
             walk->head.addresses[0] - low + margin <= high - low + 2 * margin))
            mp_vec_push(&study->walks, walk);
}

/* A walk's addresses are one draw each only if they are far apart. */
static void add_walk_addresses(struct study *study)
{
    const struct mp_stream_facts *facts = &study->out->facts;
    const bool few = study->addresses.count < ENOUGH_ADDRESSES;
    mp_vec_each (walk, &study->walks) {
        const uint64_t *at = (*walk)->head.addresses;
        mp_vec_push(&study->own, at[0]);
        const size_t count = facts->steps.gait == MP_GAIT_STEADY ? 1 : (*walk)->head.count;
        for (size_t i = 0; i < count && few; i++)
            if (!i || mp_step_length(at[i] - at[i - 1]) > facts->steps.run)
                mp_vec_push(&study->addresses, at[i]);
    }
}

/* The same goes for those of a burst, which its instruction's samples have borrowed in turn. */
static void add_borrowed_addresses(struct study *study)
{
    const uint64_t near = MP_WALK_ADDRESSES * MP_MAX(study->out->facts.steps.stride, 1);
    uint64_t last = 0;
    mp_vec_each (kept, &study->out->site->kept) {
        const uint64_t address = kept->access.address;
        if (!kept->borrowed || kept->pid != study->out->sample->pid ||
            mp_step_length(address - last) <= near)
            continue;
        mp_vec_push(&study->addresses, address);
        mp_vec_push(&study->own, address);
        last = address;
    }
}

/* Without walks, the code tells the kind of steps, where the samples agree with it. */
static struct mp_steps steps_from_code(const struct study *study, uint64_t size)
{
    const struct mp_stream_facts *facts = &study->out->facts;
    const struct mp_laps *laps = &facts->laps;
    const bool advances = facts->headway.bytes_per_second > 0;
    const uint64_t divisor = study->own.count >= ENOUGH_ADDRESSES / 2
                                 ? mp_common_divisor(study->own.at, study->own.count)
                                 : 0;
    struct mp_steps steps = {.run = size, .alignment = divisor & -divisor};
    if (laps->addressing == MP_ADDRESS_STEPPED) {
        steps.stride = laps->stride || divisor < facts->caches.line ? laps->stride : divisor;
        /* Small steps may be those of a short search from a random place. */
        steps.gait =
            steps.stride && steps.stride < facts->caches.line && !advances && !facts->set_load
                ? MP_GAIT_UNKNOWN
                : MP_GAIT_STEADY;
    } else if (!advances && (laps->addressing >= MP_ADDRESS_LINKED ||
                             (laps->addressing && facts->measured.levels_known))) {
        steps.gait = MP_GAIT_IRREGULAR;
    }
    return steps;
}

static void find_nodes_and_pages(struct study *study)
{
    struct mp_examined *out = study->out;
    MP_AUTOVEC number_list pages = {0};
    size_t nodes = 0, others = 0;
    mp_vec_each (kept, &out->site->kept) {
        const struct mp_block *block =
            mp_table_find(&study->resolver->memory.blocks, MP_KEY(kept->access.block));
        const bool node =
            block && (block->size <= LARGEST_NODE || block->size == out->element.size);
        nodes += node;
        others += !node;
        if (kept->page_size)
            mp_vec_push(&pages, kept->page_size);
    }
    mp_vec_each (walk, &study->walks)
        if ((*walk)->head.page_size)
            mp_vec_push(&pages, (*walk)->head.page_size);
    out->facts.in_nodes = nodes > others;
    out->facts.page_size = pages.count ? mp_median(pages.at, pages.count) : 0;
}

/* What the samples' order in time allows: a loop may stay long in each part of a large object. */
static uint64_t window_of(const struct study *study)
{
    if (study->resolver->recording->measure != MP_MEASURE_TIME)
        return UINT64_MAX;
    return mp_working_set(study->accesses.at, study->accesses.count, study->out->facts.caches.line);
}

/*
 * Successive samples on a column lie about a third of its height apart. If they are far closer, the
 * loop works in tiles, though no walk saw it turn.
 */
static uint64_t tallest_column(const struct study *study)
{
    enum { MARGIN = 8 };
    MP_AUTOVEC number_list distances = {0};
    for (size_t i = 1; i < study->accesses.count; i++) {
        const uint64_t step = study->accesses.at[i].address - study->accesses.at[i - 1].address;
        mp_vec_push(&distances, MP_MIN(mp_step_length(step), LONGEST_STRIDE));
    }
    return distances.count < ENOUGH_ADDRESSES
               ? UINT64_MAX
               : MARGIN * MP_MAX(mp_median(distances.at, distances.count),
                                 study->out->facts.steps.stride);
}

/* Counts the bytes that are used of an element of `size` bytes, and gives the lines for each. */
static double measure_use(struct study *study, uint64_t size)
{
    struct mp_examined *out = study->out;
    struct mp_stream_facts *facts = &out->facts;
    const struct mp_element *element = &out->element;
    const uint64_t line = facts->caches.line, address = study->own.at[0];
    const bool typed = element->size && element->size <= size &&
                       (element->size == size || facts->in_nodes) && facts->row_used == 0;
    if (!typed || !element->in_array)
        mp_vec_push(&study->pieces, {0, typed ? MP_MAX(out->site->size, 1) : facts->steps.run});
    /* The loop's other instructions show bytes that the walks may have missed. */
    mp_vec_each (site, &study->stream->sites) {
        const struct mp_kept_sample *kept = (*site)->kept.at;
        if (typed && !facts->in_nodes && (*site)->kept.count && kept->exact &&
            kept->access.block == out->sample->access.block)
            mp_vec_push(&study->pieces,
                        {(int64_t)(kept->access.address - out->sample->access.address),
                         MP_MAX((*site)->size, 1)});
    }
    mp_pieces_fold(&study->pieces, size, typed ? element->before : 0);
    if (typed)
        mp_widen_to_members(study->resolver, element, &study->pieces, &out->members);
    const uint64_t used = mp_pieces_join(&study->pieces);
    const double lines = mp_lines_per_element(
        &study->pieces, typed ? out->sample->access.address : address, size, line);
    facts->element = size;
    facts->in_struct = typed;
    /* An inner loop may go on through the element. Only a member's end says how far. */
    if (study->complete && (typed || !facts->laps.nests)) {
        facts->used = used;
        facts->line_use = MP_MIN((double)used / (lines * (double)line), 1);
    }
    return lines;
}

/* How far the main instruction moves along each stride's bytes; 0 if it keeps to one place. */
static uint64_t find_row_used(const struct study *study, uint64_t stride)
{
    const struct mp_examined *out = study->out;
    if (stride < MP_MAX(out->facts.caches.line, 1) ||
        (out->element.size == stride && !out->element.in_array))
        return 0;
    MP_AUTOVEC number_list places = {0};
    mp_vec_each (kept, &out->site->kept) {
        const struct mp_block *block =
            mp_table_find(&study->resolver->memory.blocks, MP_KEY(kept->access.block));
        const uint64_t base = block && block->size / 2 > stride ? block->address : 0;
        if (kept->exact && kept->pid == out->sample->pid && !block == !out->sample->access.block)
            mp_vec_push(&places, (kept->access.address - base) % stride);
    }
    if (places.count < LEAST_ADDRESSES) {
        places.count = 0;
        mp_vec_each (address, &study->own)
            mp_vec_push(&places, *address % stride);
    }
    if (places.count < LEAST_ADDRESSES)
        return 0;
    const uint64_t usual = mp_median(places.at, places.count);
    size_t elsewhere = 0;
    mp_vec_each (place, &places)
        elsewhere += MP_MAX(*place, usual) - MP_MIN(*place, usual) >= out->facts.steps.run;
    return elsewhere * 5 < places.count * 2
               ? 0
               : MP_MIN(mp_swept_bytes(places.at, places.count, out->facts.steps.run), stride);
}

/* Whether the loop copies between its column and the rows of another matrix. */
static bool transposes(const struct study *study)
{
    const struct mp_stream_facts *facts = &study->out->facts;
    const struct mp_walk *first = study->walks.count ? study->walks.at[0] : NULL;
    mp_array_each (one, first ? first->companions : NULL, first->companion_count) {
        const uint64_t moved = one->last - one->first,
                       row = one->size * facts->unrolled * facts->lines;
        bool leaves_row = false;
        mp_vec_each (walk, &study->walks)
            mp_array_each (other, (*walk)->companions, (*walk)->companion_count)
                leaves_row |=
                    other->ip == one->ip && mp_step_length(other->first - one->first) > 2 * row;
        if (leaves_row && moved && moved < facts->steps.stride &&
            (one->op | first->head.op) & MP_OP_STORE)
            return true;
    }
    return false;
}

/*
 * Long steps that end anywhere within the stride are no column, if they land on separate small
 * blocks or are taken modulo the size. They visit the data in a scattered order.
 */
static bool only_seems_steady(const struct study *study)
{
    const struct mp_stream_facts *facts = &study->out->facts;
    const uint64_t stride = facts->steps.stride;
    return facts->set_load <= facts->caches.l1_ways && find_row_used(study, stride) &&
           (facts->laps.wraps || (facts->in_nodes && stride / 32 > study->out->data.size));
}

static void examine_steady(struct study *study)
{
    struct mp_examined *out = study->out;
    struct mp_stream_facts *facts = &out->facts;
    struct mp_steps *steps = &facts->steps;
    const uint64_t line = facts->caches.line, element = out->element.size;
    study->complete = mp_find_pieces(study->resolver, out->site, &out->loop, &study->walks,
                                     2 * steps->stride, &study->pieces);
    const bool whole_elements = element && steps->stride % element == 0;
    facts->unrolled = mp_unrolling(&study->pieces, steps->stride, whole_elements ? element : 1);
    steps->stride /= facts->unrolled;
    steps->trips *= facts->unrolled;
    steps->alignment = steps->stride & -steps->stride;
    facts->row_used = find_row_used(study, steps->stride);
    if (!element && !facts->row_used)
        out->element =
            mp_element_by_stride(study->resolver, out->sample, &out->data, steps->stride);
    const double lines = measure_use(study, steps->stride);
    facts->range = mp_swept_bytes(study->addresses.at, study->addresses.count, steps->stride);
    if (steps->trips)
        facts->range =
            MP_MIN(facts->range, MP_MIN(steps->trips, LONGEST_STRIDE >> 16) * steps->stride);
    else if (facts->row_used)
        facts->range = MP_MIN(facts->range, tallest_column(study));
    const uint64_t window = facts->row_used || steps->trips ? UINT64_MAX : window_of(study);
    const double touched = (double)facts->range / (double)steps->stride * lines * (double)line;
    if ((double)window < touched / 4 && (window || steps->stride < line))
        facts->range = window;
    const double visited = round((double)facts->range / (double)steps->stride);
    facts->lines = (uint64_t)ceil(visited * (facts->row_used ? round(lines) : lines));
    /* If the next column is on other lines, a third loop must turn before any is used again. */
    if (steps->shift >= MP_MAX(line, 2 * facts->used) && facts->row_used >= 2 * steps->shift) {
        facts->lines *= facts->row_used / steps->shift;
        facts->row_used = steps->shift;
        steps->alignment = MP_MIN(steps->alignment, steps->shift & -steps->shift);
    }
    facts->transposes = facts->row_used && transposes(study);
}

static void examine_scattered(struct study *study)
{
    struct mp_examined *out = study->out;
    struct mp_stream_facts *facts = &out->facts;
    const uint64_t line = facts->caches.line, size = out->element.size;
    study->complete = mp_find_pieces(study->resolver, out->site, &out->loop, &study->walks,
                                     size ? size : line, &study->pieces);
    /* Each visit brings in its own lines, as if the elements were far apart. */
    double lines = 1;
    if (size && size <= LONGEST_STRIDE && facts->steps.run <= size) {
        measure_use(study, size);
        lines = mp_lines_per_element(&study->pieces, out->sample->access.address,
                                     size + (size / line + 2) * line, line);
    } else if (study->complete) {
        facts->used = mp_pieces_join(&study->pieces);
    }
    if (facts->used)
        facts->line_use =
            MP_MIN((double)MP_MAX(facts->used, facts->steps.run) / (lines * (double)line), 1);
    facts->range = mp_scattered_bytes(study->addresses.at, study->addresses.count);
    /*
     * The walks tell how far it jumps, and where they cannot, the samples' order does. A few jumps
     * between long runs may be the turns of a merge, which stays in one area.
     */
    const uint64_t spread = facts->steps.spread;
    const bool narrow = spread && spread < facts->range / 2;
    if (narrow && !study->outdated)
        facts->range = spread + spread / 8;
    else if (narrow || (!spread && facts->steps.gait != MP_GAIT_SEARCH) || facts->steps.run > line)
        facts->range = MP_MIN(facts->range, window_of(study));
    const uint64_t divisor = mp_common_divisor(study->own.at, study->own.count),
                   spacing = study->own.count >= LEAST_ADDRESSES ? MP_MAX(divisor, size) : size,
                   drawn = mp_units_by_repeats(study->addresses.at, study->addresses.count, line);
    const double per_line = spacing > line ? MP_MIN(lines * (double)line / (double)spacing, 1) : 1;
    facts->lines = (uint64_t)ceil((double)facts->range / (double)line * per_line);
    facts->lines = drawn && drawn < facts->lines / 2 ? drawn : facts->lines;
}

static uint64_t usual_set_load(const struct study *study)
{
    const struct mp_caches *caches = &study->out->facts.caches;
    const uint64_t sets = MP_MAX(caches->l1 / caches->line / caches->l1_ways, 1);
    MP_AUTOVEC number_list loads = {0};
    mp_vec_each (walk, &study->walks)
        mp_vec_push(&loads, mp_fullest_set(*walk, caches->line, sets));
    const struct mp_site_walks *others = study->walks.count ? NULL : study->stream->loop_walks;
    if (others && study->out->facts.laps.stride)
        mp_vec_push(&loads, mp_fullest_set(others->walks.at, caches->line, sets));
    return loads.count ? mp_median(loads.at, loads.count) : 0;
}

bool mp_examine(struct mp_resolver *resolver, const struct mp_streams *streams,
                const struct mp_stream *stream, struct mp_examined *out)
{
    MP_AUTO(study_deinit) struct study study = {resolver, stream, out};
    MP_AUTO(mp_loop_finder_deinit) struct mp_loop_finder finder = {0};
    struct mp_stream_facts *facts = &out->facts;
    *out = (struct mp_examined){{caches_of(resolver->recording),
                                 .measured = measured_of(&stream->sums),
                                 .stores = stream->sums.stores * 2 > stream->sums.weight},
                                main_site(streams, stream)};
    if (!(out->sample = mp_typical_sample(resolver, out->site, &out->data)))
        return false;
    out->element = mp_element_of(out->sample, &out->data);
    if (mp_site_loop(&finder, mp_site_at(&resolver->sites, (uint32_t)out->site->site), &out->loop))
        facts->laps = out->loop.laps;
    gather_samples(&study);
    gather_walks(&study, mp_table_find(&streams->walks, &out->site->site));
    out->walks = study.walks.count;
    facts->headway = mp_headway_of(study.accesses.at, study.accesses.count);
    facts->set_load = usual_set_load(&study);
    const uint64_t size = MP_MAX(out->site->size, 1);
    facts->steps = study.walks.count
                       ? mp_steps_of(study.walks.at, study.walks.count, size, facts->caches.line)
                       : steps_from_code(&study, size);
    /* A chain that comes near its earlier links by chance does not take turns among them. */
    if (facts->steps.gait == MP_GAIT_INTERLEAVED && facts->laps.addressing >= MP_ADDRESS_LINKED)
        facts->steps.gait = MP_GAIT_IRREGULAR;
    if (study.addresses.count < ENOUGH_ADDRESSES && facts->steps.gait == MP_GAIT_STEADY)
        add_borrowed_addresses(&study);
    add_walk_addresses(&study);
    if (study.addresses.count < LEAST_ADDRESSES ||
        study.own.count < (facts->steps.stride >= facts->caches.line ? LEAST_ADDRESSES : 1) ||
        facts->steps.stride > LONGEST_STRIDE || facts->steps.run > LONGEST_STRIDE)
        return false;
    if (facts->steps.gait >= MP_GAIT_IRREGULAR && !facts->laps.prefetches)
        facts->laps.prefetches = mp_caller_prefetches(&resolver->sites, (uint32_t)out->site->site);
    find_nodes_and_pages(&study);
    if (facts->steps.gait == MP_GAIT_STEADY && only_seems_steady(&study))
        facts->steps = (struct mp_steps){MP_GAIT_IRREGULAR, .run = size};
    if (facts->steps.gait == MP_GAIT_STEADY && facts->steps.stride)
        examine_steady(&study);
    else
        examine_scattered(&study);
    return true;
}

void mp_examined_deinit(struct mp_examined *examined)
{
    mp_vec_deinit(&examined->members);
}
