/*
 * The ledger is all of the heap hook's memory, and lies in the profiled process. Its size is fixed.
 * The hook appends each allocation to a circular log there, and never waits: the recorder copies
 * the log as it grows, and keeps the table of all blocks in its own memory. The recorder never
 * writes to the ledger. So a fork copies it, an exec starts it afresh, and the program does not
 * notice if the recorder dies.
 */
#pragma once

#include <stdint.h>

#define MP_LEDGER_SYMBOL "memprof_ledger_2"
#define MP_HOOK_NAME "libmemprof-heap"

/*
 * The log is a circle of chunks. A thread takes the next chunk and fills it alone, so that threads
 * share no cache line. A lap is a quarter of the circle. When a new one begins, every thread leaves
 * its chunk, so nobody writes to a chunk that is about to be taken again.
 */
enum { MP_CHUNKS = 1024, MP_LAP_CHUNKS = MP_CHUNKS / 4, MP_CHUNK_WORDS = 61 };

struct mp_log_chunk {
    uint64_t thread; /* its thread pointer */
    uint64_t number; /* counts from 1 */
    uint32_t high;   /* the upper half of the last address */
    uint16_t lap, used;
    uint64_t words[MP_CHUNK_WORDS]; /* 0 until written */
};

/*
 * A short event is one word. From the top: 2 bits of kind, 14 of site, 16 of size, and the lower
 * half of an address whose upper half is that of the event before. A wide event is two: a word of
 * kind MP_EVENT_WIDE with the whole address, then the kind, the site, a bit for a mapping, and 47
 * bits of size. MP_EVENT_SITE is always wide: it has a site's number, then its key.
 */
enum mp_event_kind { MP_EVENT_SITE, MP_EVENT_BIRTH, MP_EVENT_DEATH, MP_EVENT_WIDE };
enum { MP_KIND_SHIFT = 62, MP_SITE_SHIFT = 48, MP_MAPPED_SHIFT = 47, MP_SHORT_SIZE_SHIFT = 32 };

/*
 * A tile is an aligned stretch of the address space. The ledger keeps the lap of each tile's last
 * event, so when the log overruns the recorder, it forgets only those tiles.
 */
enum { MP_TILE_SHIFT = 14, MP_TILE = 1 << MP_TILE_SHIFT, MP_TILE_MARKS = 8192 };

/*
 * Call stacks form a tree. A site is a return address, together with the site of the frames within
 * it. A block bears the number of its outermost site. Site 0 is the empty stack.
 */
enum { MP_SITE_BITS = 14, MP_SITES = 1 << MP_SITE_BITS, MP_HOOK_DEPTH = 12 };

struct mp_ledger_site {
    uint64_t key; /* the inner site from MP_SITE_SHIFT on, and below it the return address */
    /* The rest is the hook's own. Distances are in words. */
    uint16_t frame_size; /* from the frame's base register to its caller's stack pointer, or 0 */
    uint16_t return_at;  /* below the caller's stack pointer */
    uint8_t record_at;   /* of the saved frame pointer, below the return address; 0 if unchanged */
    uint8_t flags;
    uint16_t visits;
};

/*
 * The first blocks from each site, and all large ones, are also pinned: they stand in this table
 * until they are freed. So they are known whatever becomes of the log.
 */
enum { MP_PINS = 4096, MP_PIN_BUSY = 1 };

struct mp_ledger_pin {
    uint64_t address; /* 0 if the place is free, and MP_PIN_BUSY while it changes */
    uint64_t size;
    uint32_t born; /* a millisecond of the kernel's coarse monotonic clock, or 0 if unknown */
    uint16_t site;
    uint8_t mapped;
    uint8_t rank; /* a pin gives way to one of a lower rank */
};

struct mp_ledger_head {
    uint64_t token; /* differs from one exec to the next, and is 0 until the hook has started */
    uint64_t chunks_taken;
    _Alignas(128) uint64_t lap; /* apart, since every event reads it */
};

struct mp_ledger {
    struct mp_ledger_head head;
    _Alignas(128) uint16_t tile_laps[MP_TILE_MARKS];
    struct mp_ledger_site sites[MP_SITES];
    struct mp_ledger_pin pins[MP_PINS];
    struct mp_log_chunk chunks[MP_CHUNKS];
};

/* A tile's index in `tile_laps`. Neighbours stay neighbours, and share their cache line. */
static inline uint64_t mp_tile_mark(uint64_t tile)
{
    return (tile + tile / MP_TILE_MARKS * 1061) % MP_TILE_MARKS;
}

/*
 * A chunk's index in `chunks`. Those that are filled at the same time lie far apart, or the
 * prefetcher of each thread would keep taking the first line of the next thread's chunk.
 */
static inline uint64_t mp_chunk_index(uint64_t number)
{
    enum { ROWS = 32, ROW = MP_CHUNKS / ROWS };
    return number % ROWS * ROW + number / ROWS % ROW;
}

static inline uint64_t mp_chunk_lap(uint64_t number)
{
    return number / MP_LAP_CHUNKS + 1;
}
