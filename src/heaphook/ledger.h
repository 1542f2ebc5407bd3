/*
 * The ledger is the heap hook's table of blocks, and lies in the profiled process. The hook reports
 * nowhere else, and the recorder reads the ledger for the addresses that it samples. So a fork
 * copies it, an exec starts it afresh, and the program does not notice if the recorder dies.
 */
#pragma once

#include <stdint.h>

#define MP_LEDGER_SYMBOL "memprof_ledger_1"
#define MP_HOOK_NAME "libmemprof-heap"

/*
 * Blocks are small, medium or large by their size in bytes, and a mapping always counts as large.
 * Small and medium ones are found by address: each region of the address space has a table of
 * slots for either kind. The shifts are the log2 of the bytes that a slot or a region covers.
 */
enum {
    MP_SMALL_LIMIT = 1024,
    MP_MEDIUM_LIMIT = 65536,
    MP_SMALL_SHIFT = 4,
    MP_MEDIUM_SHIFT = 10,
    MP_REGION_SHIFT = 22,
    MP_REGIONS = 1 << 14,
    MP_REGION_PROBES = 8,
    MP_LARGE_BLOCKS = 1 << 12,
    MP_HOOK_SITES = 1 << 15,
    MP_HOOK_DEPTH = 12,
};

/*
 * A small block is one word, filed under its address. From bit 0: live, 11 bits of size, 20 of
 * site, and 32 of the millisecond since which blocks at that address have had that size and site.
 */
enum { MP_SMALL_LIVE = 1, MP_SMALL_SIZE_SHIFT = 1, MP_SMALL_SITE_SHIFT = 12 };

/* A medium or large block. */
struct mp_ledger_block {
    uint64_t address, size;
    uint32_t since; /* a millisecond, as for a small block */
    uint16_t site;
    uint8_t live;   /* 0 once it is freed, 1 while it lives, and 2 while it is being filled in */
    uint8_t mapped; /* it came from mmap */
};

/* The blocks that start in one region of the address space. */
struct mp_ledger_region {
    /* The second is for blocks that start 8 bytes into a slot. With glibc it stays untouched. */
    uint64_t small[2][1 << (MP_REGION_SHIFT - MP_SMALL_SHIFT)];
    struct mp_ledger_block medium[1 << (MP_REGION_SHIFT - MP_MEDIUM_SHIFT)];
};

/* An entry of the hash table of regions. */
struct mp_ledger_link {
    uint64_t key; /* the region's number plus one */
    struct mp_ledger_region *region;
};

/* A call stack, and where on the stack each return address lay. */
struct mp_ledger_site {
    uint64_t returns[MP_HOOK_DEPTH];
    uint16_t slots[MP_HOOK_DEPTH]; /* in words above the innermost one */
    uint16_t depth, checked;       /* how many returns there are; how many have a slot */
    uint32_t nested;               /* the allocator itself made the call */
};

struct mp_ledger {
    struct mp_ledger_link links[MP_REGIONS + MP_REGION_PROBES];
    struct mp_ledger_site sites[MP_HOOK_SITES]; /* site 0 means unknown */
    struct mp_ledger_block large[MP_LARGE_BLOCKS];
    _Alignas(128) uint64_t large_changes; /* lets the recorder keep its copy of `large` */
};

static inline uint64_t mp_ledger_mix(uint64_t value)
{
    return value * 0x9e3779b97f4a7c15 >> 32;
}

/* The first of the links that may hold a region. */
static inline uint64_t mp_ledger_home(uint64_t key)
{
    return (key + (key >> 14) * 977) % MP_REGIONS;
}
