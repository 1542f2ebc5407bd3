#include "output/statistics.h"

#define AT(member) offsetof(struct mp_statistics, member)

const struct mp_statistic mp_statistic_rows[] = {
    {"lines", "cache lines", AT(lines), true},
    {"samples", "samples", AT(samples), true},
    {"locked", "locked", AT(locked), true},
    {"loads", "loads", AT(loads), true},
    {"loads_l1", "  from L1", AT(levels[MP_LEVEL_L1])},
    {"loads_fill_buffer", "  from a fill buffer", AT(levels[MP_LEVEL_FILL_BUFFER])},
    {"loads_l2", "  from L2", AT(levels[MP_LEVEL_L2])},
    {"loads_l3", "  from L3", AT(levels[MP_LEVEL_L3])},
    {"loads_other_cache", "  from another cache", AT(levels[MP_LEVEL_OTHER_CACHE])},
    {"loads_remote_cache", "  from a remote cache", AT(levels[MP_LEVEL_REMOTE_CACHE])},
    {"loads_ram", "  from local RAM", AT(levels[MP_LEVEL_RAM])},
    {"loads_remote_ram", "  from remote RAM", AT(levels[MP_LEVEL_REMOTE_RAM])},
    {"loads_pmem", "  from persistent memory", AT(levels[MP_LEVEL_PMEM])},
    {"loads_cxl", "  from CXL memory", AT(levels[MP_LEVEL_CXL])},
    {"loads_io", "  from I/O", AT(levels[MP_LEVEL_IO])},
    {"loads_uncached", "  uncached", AT(levels[MP_LEVEL_UNCACHED])},
    {"loads_miss", "  missed, source not given", AT(levels[MP_LEVEL_MISS])},
    {"loads_unknown", "  level not given", AT(levels[MP_LEVEL_UNKNOWN])},
    {"blocked_by_data", "loads blocked by a store's data", AT(blocked_by_data)},
    {"blocked_by_address", "loads blocked by a store's address", AT(blocked_by_address)},
    {"stores", "stores", AT(stores), true},
    {"stores_l1_hit", "  hit L1", AT(store_hits)},
    {"stores_l1_miss", "  missed L1", AT(store_misses)},
    {"local_hitm", "local HITM", AT(hitm[0])},
    {"remote_hitm", "remote HITM", AT(hitm[1])},
    {"local_peer", "from a local peer", AT(peer[0])},
    {"remote_peer", "from a remote peer", AT(peer[1])},
    {NULL},
};

uint64_t mp_statistic_value(const struct mp_statistics *counts,
                            const struct mp_statistic *statistic)
{
    return *(const uint64_t *)((const char *)counts + statistic->offset);
}

bool mp_statistic_is_known(const struct mp_summary *summary, const struct mp_statistic *statistic)
{
    return statistic->from_timer || summary->recording->measure == MP_MEASURE_LATENCY;
}
