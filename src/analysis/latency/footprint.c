#include "analysis/latency/footprint.h"

#include "base/median.h"

#include <math.h>

/* What the samples' order in time allows: a loop may stay long in each part of a large object. */
static uint64_t window_of(const struct mp_study *study)
{
    if (study->resolver->recording->measure != MP_MEASURE_TIME)
        return UINT64_MAX;
    return mp_working_set(study->accesses.at, study->accesses.count, study->out->facts.caches.line);
}

/*
 * Successive samples on a column lie about a third of its height apart. If they are far closer, the
 * loop works in tiles, though no walk saw it turn.
 */
static uint64_t tallest_column(const struct mp_study *study)
{
    enum { MARGIN = 8 };
    MP_AUTOVEC mp_numbers distances = {0};
    for (size_t i = 1; i < study->accesses.count; i++) {
        const uint64_t step = study->accesses.at[i].address - study->accesses.at[i - 1].address;
        mp_vec_push(&distances, MP_MIN(mp_step_length(step), MP_LONGEST_STRIDE));
    }
    return distances.count < MP_ENOUGH_ADDRESSES
               ? UINT64_MAX
               : MARGIN * MP_MAX(mp_median(distances.at, distances.count),
                                 study->out->facts.steps.stride);
}

/* Counts the bytes that are used of an element of `size` bytes, and gives the lines for each. */
static double measure_use(struct mp_study *study, uint64_t size)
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
static uint64_t find_row_used(const struct mp_study *study, uint64_t stride)
{
    const struct mp_examined *out = study->out;
    if (stride < MP_MAX(out->facts.caches.line, 1) ||
        (out->element.size == stride && !out->element.in_array))
        return 0;
    MP_AUTOVEC mp_numbers places = {0};
    mp_vec_each (kept, &out->site->kept) {
        const struct mp_block *block =
            mp_table_find(&study->resolver->memory.blocks, MP_KEY(kept->access.block));
        const uint64_t base = block && block->size / 2 > stride ? block->address : 0;
        if (kept->exact && kept->pid == out->sample->pid && !block == !out->sample->access.block)
            mp_vec_push(&places, (kept->access.address - base) % stride);
    }
    if (places.count < MP_LEAST_ADDRESSES) {
        places.count = 0;
        mp_vec_each (address, &study->own)
            mp_vec_push(&places, *address % stride);
    }
    if (places.count < MP_LEAST_ADDRESSES)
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
static bool transposes(const struct mp_study *study)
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
static bool only_seems_steady(const struct mp_study *study)
{
    const struct mp_stream_facts *facts = &study->out->facts;
    const uint64_t stride = facts->steps.stride;
    return facts->set_load <= facts->caches.l1_ways && find_row_used(study, stride) &&
           (facts->laps.wraps || (facts->in_nodes && stride / 32 > study->out->data.size));
}

static void examine_steady(struct mp_study *study)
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
            MP_MIN(facts->range, MP_MIN(steps->trips, MP_LONGEST_STRIDE >> 16) * steps->stride);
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

static void examine_scattered(struct mp_study *study)
{
    struct mp_examined *out = study->out;
    struct mp_stream_facts *facts = &out->facts;
    const uint64_t line = facts->caches.line, size = out->element.size;
    study->complete = mp_find_pieces(study->resolver, out->site, &out->loop, &study->walks,
                                     size ? size : line, &study->pieces);
    /* Each visit brings in its own lines, as if the elements were far apart. */
    double lines = 1;
    if (size && size <= MP_LONGEST_STRIDE && facts->steps.run <= size) {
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
                   spacing = study->own.count >= MP_LEAST_ADDRESSES ? MP_MAX(divisor, size) : size,
                   drawn = mp_units_by_repeats(study->addresses.at, study->addresses.count, line);
    const double per_line = spacing > line ? MP_MIN(lines * (double)line / (double)spacing, 1) : 1;
    facts->lines = (uint64_t)ceil((double)facts->range / (double)line * per_line);
    facts->lines = drawn && drawn < facts->lines / 2 ? drawn : facts->lines;
}

void mp_find_footprint(struct mp_study *study)
{
    struct mp_stream_facts *facts = &study->out->facts;
    if (facts->steps.gait == MP_GAIT_STEADY && only_seems_steady(study))
        facts->steps =
            (struct mp_steps){MP_GAIT_IRREGULAR, .run = MP_MAX(study->out->site->size, 1)};
    if (facts->steps.gait == MP_GAIT_STEADY && facts->steps.stride)
        examine_steady(study);
    else
        examine_scattered(study);
}
