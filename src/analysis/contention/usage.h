/* How the threads use each datum on a line, and which data must be kept apart. */
#pragma once

#include "analysis/contention/names.h"

struct mp_usage {
    uint64_t writers, readers;   /* a bit for each thread, by a hash */
    uint64_t bytes, rival_bytes; /* a bit for each 64th of the line */
    uint64_t samples, sightings; /* the latter are hits and HITM samples */
    bool shared;
};

static inline bool mp_has_several(uint64_t bits)
{
    return bits & (bits - 1);
}

/* These take indices of accesses. A datum is a member or, without a name, an offset. */
uint64_t mp_datum_start(const struct mp_named_line *line, size_t index);
bool mp_is_same_datum(const struct mp_named_line *line, size_t one, size_t other);
bool mp_checks_nil(const struct mp_named_line *line, size_t index);
/* A nil check is a datum of its own, since it needs none of the bytes that it loads. */
struct mp_usage mp_usage_of(const struct mp_named_line *line, size_t index);

bool mp_must_part(struct mp_usage a, struct mp_usage b);
