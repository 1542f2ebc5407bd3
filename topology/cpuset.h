/* Sets of CPUs, and their usual text form: "0-3,8". */
#pragma once

#include "base/memory.h"

enum { MP_MAX_CPUS = 8192 };

struct mp_cpuset {
    uint64_t words[MP_MAX_CPUS / 64];
};

static inline bool mp_cpuset_has(const struct mp_cpuset *set, uint32_t cpu)
{
    return cpu < MP_MAX_CPUS && set->words[cpu / 64] >> cpu % 64 & 1;
}

static inline void mp_cpuset_add(struct mp_cpuset *set, uint32_t cpu)
{
    if (cpu < MP_MAX_CPUS)
        set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

unsigned mp_cpuset_count(const struct mp_cpuset *set);

/* Ignores white space. Fails unless the text is a list of CPUs below MP_MAX_CPUS. */
bool mp_cpuset_parse(struct mp_cpuset *set, const char *text);

/* The caller frees the text. */
char *mp_cpuset_text(const struct mp_cpuset *set);
