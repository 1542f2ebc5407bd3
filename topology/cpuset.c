#include "topology/cpuset.h"

#include "base/vec.h"

#include <ctype.h>
#include <stdio.h>

#define SPACE " \t\r\n"

unsigned mp_cpuset_count(const struct mp_cpuset *set)
{
    unsigned count = 0;
    for (size_t i = 0; i < MP_COUNT(set->words); i++)
        count += (unsigned)__builtin_popcountll(set->words[i]);
    return count;
}

static bool parse_cpu(const char **text, unsigned long *cpu)
{
    char *end;
    *text += strspn(*text, SPACE);
    if (!isdigit((unsigned char)**text))
        return false;
    *cpu = strtoul(*text, &end, 10);
    *text = end + strspn(end, SPACE);
    return *cpu < MP_MAX_CPUS;
}

bool mp_cpuset_parse(struct mp_cpuset *set, const char *text)
{
    *set = (struct mp_cpuset){0};
    while (*(text += strspn(text, SPACE ","))) {
        unsigned long first, last;
        if (!parse_cpu(&text, &first))
            return false;
        last = first;
        if (*text == '-' && (text++, !parse_cpu(&text, &last) || last < first))
            return false;
        while (first <= last)
            mp_cpuset_add(set, (uint32_t)first++);
    }
    return true;
}

char *mp_cpuset_text(const struct mp_cpuset *set)
{
    mp_bytes text = {0};
    for (uint32_t cpu = 0; cpu < MP_MAX_CPUS; cpu++) {
        if (!mp_cpuset_has(set, cpu))
            continue;
        char range[32];
        uint32_t first = cpu;
        while (mp_cpuset_has(set, cpu + 1))
            cpu++;
        int length = snprintf(range, sizeof(range), "%s%u", text.count ? "," : "", first);
        if (cpu > first)
            length += snprintf(range + length, sizeof(range) - (size_t)length, "-%u", cpu);
        mp_put(&text, range, (size_t)length);
    }
    mp_put_zeros(&text, 1);
    return (char *)text.at;
}
