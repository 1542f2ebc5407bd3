/* Phrases and advice that must be the same in several formats. */
#pragma once

#include "analysis/contention/contention.h"
#include "analysis/report/overview.h"

#define MP_LAYOUT_WARNING                                                                          \
    "A layout may be an ABI: rebuild all code that uses these types, and check that no file, "     \
    "message or shared memory depends on them."

/* Names the total that shares are fractions of, such as "user CPU time". */
const char *mp_measure_phrase(const struct mp_summary *summary);

/* The number of a NUMA node, or "?" if the node is unknown (negative). */
const char *mp_node_label(int node, struct mp_arena *arena);

/* Lists how many samples of an access came from each node, such as "0:120 1:40". */
const char *mp_nodes_text(const struct mp_access *access, struct mp_arena *arena);

/* Whether measured TLB misses cost enough for the overview to suggest huge pages. */
bool mp_tlb_misses_matter(const struct mp_overview *overview);
/* The same, or a hotspot suggests them. */
bool mp_huge_pages_may_help(const struct mp_overview *overview);
