#include "output/remedies.h"

#include "output/numbers.h"

enum { MOST_MEMBERS = 8 };

/* Such as "x, y and z". */
static const char *members_of(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    const mp_texts *members = &hotspot->members;
    const char *text = "";
    for (size_t i = 0; i < MP_MIN(members->count, MOST_MEMBERS); i++)
        text = mp_arena_format(arena, "%s%s%s", text,
                               !i                        ? ""
                               : i + 1 == members->count ? " and "
                                                         : ", ",
                               members->at[i]);
    return members->count > MOST_MEMBERS
               ? mp_arena_format(arena, "%s and %zu more", text, members->count - MOST_MEMBERS)
               : text;
}

static const char *conflict_text(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    const struct mp_stream_facts *facts = &hotspot->facts;
    if (hotspot->why.spacing == 1)
        return mp_arena_format(arena,
                               "cache-set conflicts. The loop needs %s lines at once in one set of "
                               "L1, which holds %s, because its arrays are aligned alike.",
                               mp_count(facts->set_load).text,
                               mp_count(facts->caches.l1_ways).text);
    return mp_arena_format(
        arena,
        "cache-set conflicts. Its ~%s lines lie a multiple of %s bytes apart, so "
        "they can use only 1 set in %s, and evict each other.",
        mp_count(facts->lines).text, mp_count(facts->steps.alignment).text,
        mp_count(hotspot->why.spacing).text);
}

static const char *capacity_text(const struct mp_hotspot *hotspot)
{
    const struct mp_laps *laps = &hotspot->facts.laps;
    if (hotspot->why.pattern == MP_PATTERN_UNKNOWN || hotspot->why.pattern == MP_PATTERN_STRIDED)
        return "the data is not in the caches. The recording does not show enough of the code or "
               "its steps to say why.";
    if (!laps->addressing)
        return "the data outgrows the caches. Less data, or visiting it in order, would help.";
    return laps->addressing == MP_ADDRESS_CHAINED
               ? "the data outgrows the caches, and each address needs the load before it. Only "
                 "less data, or several such chains at once, would help."
               : "the data outgrows the caches. The misses overlap already, so only less data, or "
                 "visiting it in order, would help.";
}

static const char *bandwidth_text(const struct mp_stream_facts *facts)
{
    if (facts->steps.stride <= sizeof(uint64_t) && !facts->measured.levels_known)
        return "memory bandwidth, or else the loop's own arithmetic, since it takes one number at "
               "a "
               "time. A new layout or prefetching will not help. Vectorising it will tell.";
    return facts->line_use > 0 && facts->line_use < 0.9
               ? "memory bandwidth. The misses overlap, so prefetching will not help, and a "
                 "tighter "
                 "layout would save about half at most. Make fewer passes over the data."
               : "memory bandwidth. The misses overlap, so a new layout or prefetching will not "
                 "help. Smaller types, or fewer passes over the data, would.";
}

const char *mp_cause_text(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    const struct mp_stream_facts *facts = &hotspot->facts;
    switch (hotspot->why.cause) {
    case MP_CAUSE_SET_CONFLICT: return conflict_text(hotspot, arena);
    case MP_CAUSE_LOOP_ORDER:
        if (!facts->steps.stride)
            return "the inner loop walks down a column. Its stride is set at run time.";
        return mp_arena_format(arena,
                               "the inner loop walks down a column, and passes ~%s lines before it "
                               "uses more of the first.",
                               mp_count(facts->lines).text);
    case MP_CAUSE_COLD_BYTES:
        return mp_arena_format(arena,
                               "cold bytes fill the caches. The loop needs %s of each %s%s%s.",
                               mp_count(facts->used).text, mp_size(facts->element).text,
                               hotspot->type ? " of " : "", hotspot->type ? hotspot->type : "");
    case MP_CAUSE_LINKS:
        return hotspot->why.pattern == MP_PATTERN_POINTER_CHASE
                   ? "the misses wait for each other, since each address is a link that must be "
                     "loaded first."
                   : "each element is a heap block of its own, so it costs a miss of its own.";
    case MP_CAUSE_SERIAL_MISSES:
        return "lookups miss the caches and wait in turn: the core does not reach the next one "
               "while it waits.";
    case MP_CAUSE_TLB:
        return mp_arena_format(
            arena, "TLB misses%s. It uses ~%s pages, and a TLB holds a few thousand.",
            hotspot->why.touched > facts->caches.l2 ? ", on top of cache misses" : "",
            mp_count(hotspot->why.pages).text);
    case MP_CAUSE_BANDWIDTH: return bandwidth_text(facts);
    case MP_CAUSE_CAPACITY:
    case MP_CAUSE_NONE: break;
    }
    return capacity_text(hotspot);
}

static const char *split_text(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    const struct mp_stream_facts *facts = &hotspot->facts;
    const char *left =
        mp_arena_format(arena, "The loop then goes through ~%s.",
                        mp_size(MP_MAX(facts->range / facts->element, 1) * facts->used).text);
    if (!hotspot->members.count)
        return mp_arena_format(arena, "Keep those %s bytes in an array of their own. %s",
                               mp_count(facts->used).text, left);
    return mp_arena_format(arena, "Move %s out of %s%s%s%s, into an array of %s own. %s",
                           members_of(hotspot, arena), hotspot->type, hotspot->declared ? " (" : "",
                           hotspot->declared ? hotspot->declared : "", hotspot->declared ? ")" : "",
                           hotspot->members.count > 1 ? "their" : "its", left);
}

static const char *interchange_text(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    const char *inner = hotspot->loop ? mp_arena_format(arena, "the loop at %s", hotspot->loop)
                                      : "the inner loop",
               *outer = hotspot->outer_loop
                            ? mp_arena_format(arena, "the one at %s", hotspot->outer_loop)
                            : "the one that moves along the row";
    if (hotspot->facts.transposes)
        return mp_arena_format(arena,
                               "It copies between rows and columns, so a swap only moves the "
                               "problem. Run %s and %s in tiles of 16 by 16.",
                               inner, outer);
    return mp_arena_format(arena, "Swap %s with %s, or store the data transposed.", inner, outer);
}

uint64_t mp_padded_stride(const struct mp_hotspot *hotspot)
{
    const struct mp_stream_facts *facts = &hotspot->facts;
    return facts->steps.stride && hotspot->why.spacing > 1
               ? facts->steps.stride + facts->caches.line
               : 0;
}

static const char *pad_text(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    const struct mp_stream_facts *facts = &hotspot->facts;
    const uint64_t padded = mp_padded_stride(hotspot);
    if (padded && (!hotspot->block_size || hotspot->block_size / 2 >= facts->steps.stride))
        return mp_arena_format(arena, "Pad each %s from %s to %s bytes.",
                               hotspot->type     ? hotspot->type
                               : facts->row_used ? "row"
                                                 : "element",
                               mp_count(facts->steps.stride).text, mp_count(padded).text);
    return mp_arena_format(arena,
                           "Start each array or block %s bytes further into its page than the one "
                           "before: ask for less alignment, or add that much padding.",
                           mp_count(facts->caches.line).text);
}

static const char *huge_pages_text(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    const char *unless =
        hotspot->facts.page_size ? "" : " The recording does not say if it is already.";
    const char *what = hotspot->allocated_at
                           ? mp_arena_format(arena, "what %s allocates", hotspot->allocated_at)
                       : hotspot->global ? hotspot->object
                                         : "the data";
    static const char tunable[] = "run with GLIBC_TUNABLES=glibc.malloc.hugetlb=1";
    const bool small = hotspot->block_size < 2 << 20, own = hotspot->global || hotspot->mapped;
    const char *how =
        small && own ? "take it from one larger mapping, and call madvise(MADV_HUGEPAGE) on that"
        : small      ? mp_arena_format(arena, "if it comes from glibc's malloc, %s", tunable)
                     : mp_arena_format(arena,
                                       "align it to 2 MiB, and call madvise(MADV_HUGEPAGE) before it is "
                                            "first written%s%s",
                                  own ? "" : ". Without a rebuild, ", own ? "" : tunable);
    return mp_arena_format(arena, "Put %s on huge pages: %s.%s", what, how, unless);
}

static const char *flatten_text(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    if (!hotspot->facts.in_nodes && hotspot->block_size)
        return "The nodes are in one block, but out of order. If they are traversed, store them in "
               "the order of the visits. If they are looked up, use fewer and wider ones, as a "
               "B-tree or an open-addressed table does.";
    return mp_arena_format(
        arena,
        "Store the %s%s by value in one array: in the order of the visits if they "
        "are traversed, or as an open-addressed table or a B-tree if they are "
        "looked up.",
        hotspot->allocated_at ? "blocks from " : "nodes",
        hotspot->allocated_at ? hotspot->allocated_at : "");
}

static const char *prefetch_text(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    if (hotspot->facts.steps.gait == MP_GAIT_SEARCH)
        return "Prefetch both places that the next step can go to, or advance 8 to 16 searches "
               "together.";
    return mp_arena_format(arena,
                           "%s the address that %s needs 8 to 16 lookups ahead, and pass it to "
                           "__builtin_prefetch().",
                           hotspot->facts.laps.addressing ? "Work out" : "If you can, work out",
                           hotspot->srcline ? hotspot->srcline : "this code");
}

const char *mp_remedy_text(const struct mp_hotspot *hotspot, enum mp_remedy remedy,
                           struct mp_arena *arena)
{
    static const char *(*const texts[])(const struct mp_hotspot *, struct mp_arena *) = {
        [MP_SPLIT_STRUCT] = split_text, [MP_INTERCHANGE_LOOPS] = interchange_text,
        [MP_PAD_STRIDE] = pad_text,     [MP_HUGE_PAGES] = huge_pages_text,
        [MP_FLATTEN] = flatten_text,    [MP_PREFETCH] = prefetch_text};
    return texts[remedy](hotspot, arena);
}

const char *mp_hotspot_advice(const struct mp_hotspot *hotspot, struct mp_arena *arena)
{
    const bool fixable = hotspot->why.remedy_count;
    return mp_arena_format(arena, "Likely cause: %s%s%s", mp_cause_text(hotspot, arena),
                           fixable ? " " : "",
                           fixable ? mp_remedy_text(hotspot, hotspot->why.remedies[0], arena) : "");
}
