/* The parts of a contention report that options add: statistics, nodes and call chains. */
#pragma once

#include "analysis/contention/contention.h"
#include "output/json.h"

/* The title of a column that counts what -d chose. */
const char *mp_display_title(enum mp_display display);

/* Such as "0:120 1:40", for the samples from each node. */
const char *mp_nodes_text(const struct mp_access *access, struct mp_arena *arena);
/* A table of the nodes that a finding's accesses came from. */
void mp_nodes_print(FILE *out, const struct mp_finding *finding, size_t indent);
void mp_nodes_write(struct mp_json *json, const struct mp_access *access);

void mp_chains_print(FILE *out, const struct mp_access *access, size_t indent);
void mp_chains_write(struct mp_json *json, const struct mp_access *access);

void mp_statistics_print(FILE *out, const struct mp_profile *profile,
                         const struct mp_contention *contention);
void mp_statistics_write(struct mp_json *json, const struct mp_profile *profile,
                         const struct mp_contention *contention);
void mp_statistics_csv(FILE *out, const struct mp_profile *profile,
                       const struct mp_contention *contention);
