#include "code/outline_cache.h"

enum { LONGEST_HEAD = 4 };

static size_t place_of(uint64_t key)
{
    return key * 0x9e3779b97f4a7c15 >> (64 - MP_OUTLINE_BITS);
}

static uint32_t head_of(uint32_t start, unsigned length)
{
    return start & (uint32_t)((UINT64_C(1) << 8 * length) - 1);
}

static struct mp_known_outline *entry_for(struct mp_outline_cache *cache, uint32_t start,
                                          unsigned length)
{
    return &cache->at[place_of((uint64_t)head_of(start, length) << 3 | length)];
}

static const struct mp_known_outline *find(struct mp_outline_cache *cache, uint32_t start,
                                           unsigned length)
{
    const struct mp_known_outline *known = entry_for(cache, start, length);
    return known->head == head_of(start, length) && known->head_length == length && length ? known
                                                                                           : NULL;
}

bool mp_skim(struct mp_outline_cache *cache, const struct mp_arch *arch, struct mp_cursor bytes,
             uint64_t address, struct mp_outline *outline)
{
    /* Instructions of one length have their constants among their other bits. */
    if (arch->max_length <= LONGEST_HEAD || mp_left(&bytes) < arch->max_length)
        return arch->skim(bytes, address, outline);
    struct mp_cursor rest = mp_cursor(bytes.at, mp_left(&bytes), false);
    const uint32_t start = mp_u32(&rest);
    uint8_t *usual = &cache->usual_head[place_of((uint16_t)start)];
    const struct mp_known_outline *known = find(cache, start, *usual);
    for (unsigned length = LONGEST_HEAD; !known && length; length--)
        known = find(cache, start, length);
    if (!known) {
        if (!arch->skim(bytes, address, outline))
            return false;
        if (outline->head_length <= LONGEST_HEAD)
            *entry_for(cache, start, outline->head_length) = (struct mp_known_outline){
                head_of(start, outline->head_length), outline->head_length, outline->length,
                (uint8_t)outline->flow, outline->target != 0};
        return true;
    }
    *usual = known->head_length;
    *outline = (struct mp_outline){0, known->flow, known->length, known->head_length};
    if (known->relative) {
        uint64_t distance;
        memcpy(&distance, bytes.at + known->head_length, sizeof(distance));
        outline->target =
            address + known->length + mp_extend(distance, known->length - known->head_length, true);
    }
    return true;
}
