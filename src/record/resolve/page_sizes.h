/*
 * The size of the pages in a live process's mappings, from /proc/PID/smaps. The kernel tells a
 * sample's page size only to hardware engines. To fill that file it walks all of the process's page
 * tables, so it is read seldom and within a budget.
 */
#pragma once

#include "record/budget.h"
#include "symbols/machine.h"

enum { MP_PAGE_MAPS = 16 };

struct mp_page_range {
    uint64_t start, end;
    uint64_t page_size; /* 0 if it has no pages yet, or many of both sizes */
};

/* One reading of one address space. */
struct mp_page_map {
    uint64_t space, read_at, lifetime;
    uint32_t pid;
    MP_VEC(struct mp_page_range) ranges;
};

struct mp_page_sizes {
    uint64_t base_size, huge_size;
    struct mp_budget budget;
    struct mp_page_map maps[MP_PAGE_MAPS];
};

/* A zeroed one may be given to deinit. */
void mp_page_sizes_init(struct mp_page_sizes *sizes);
void mp_page_sizes_deinit(struct mp_page_sizes *sizes);

/* For a new mapping: what was known of its addresses is void. */
void mp_page_sizes_forget(struct mp_page_sizes *sizes, const struct mp_mapping *mapping);

/*
 * Gives 0 if the size is unknown. `tid` is a thread of the space. `map` holds the address, or is
 * NULL: the kernel does not report what mremap() moves.
 */
uint64_t mp_page_size_at(struct mp_page_sizes *sizes, const struct mp_space *space, uint32_t tid,
                         const struct mp_map *map, uint64_t address);
