#include "profile/site_loop.h"

enum { LONGEST_FUNCTION = 1 << 20, MOST_CALLERS = 256 };

/* Makes the finder's routine that of a site, and gives the site's address in it; else 0. */
static uint64_t enter(struct mp_loop_finder *finder, const struct mp_site *site)
{
    uint64_t address;
    struct mp_range bounds;
    const struct mp_arch *arch = mp_site_arch(site, &address);
    if (!arch || !mp_binary_function_bounds(site->binary, address, &bounds) ||
        bounds.end - bounds.start > LONGEST_FUNCTION)
        return 0;
    if (finder->binary != site->binary || finder->routine.start != bounds.start) {
        const struct mp_cursor bytes = mp_binary_bytes(site->binary, bounds.start);
        const size_t size = MP_MIN(mp_left(&bytes), bounds.end - bounds.start);
        mp_routine_deinit(&finder->routine);
        mp_routine_init(&finder->routine, arch, bounds.start, mp_cursor(bytes.at, size, false),
                        NULL);
        finder->binary = site->binary;
        finder->prefetches = mp_routine_prefetches(&finder->routine);
    }
    return address;
}

bool mp_site_loop(struct mp_loop_finder *finder, const struct mp_site *site, struct mp_loop *loop)
{
    const uint64_t address = enter(finder, site);
    if (!address || !mp_loop_around(&finder->routine, address, loop))
        return false;
    loop->laps.prefetches = finder->prefetches;
    return true;
}

void mp_loop_finder_deinit(struct mp_loop_finder *finder)
{
    mp_routine_deinit(&finder->routine);
}

static uint64_t function_of(const struct mp_site *site)
{
    uint64_t address;
    struct mp_range bounds;
    return mp_site_address(site, &address) &&
                   mp_binary_function_bounds(site->binary, address, &bounds)
               ? bounds.start
               : 0;
}

bool mp_caller_prefetches(const struct mp_sites *sites, uint32_t index)
{
    const struct mp_site *callee = mp_site_at(sites, index);
    const uint64_t entry = function_of(callee);
    MP_AUTO(mp_loop_finder_deinit) struct mp_loop_finder finder = {0};
    MP_AUTO(mp_table_deinit) struct mp_table seen = MP_TABLE(uint64_t, 1);
    mp_table_each (struct mp_site, site, &sites->table) {
        const uint64_t start = entry && site->binary == callee->binary ? function_of(site) : 0;
        if (!start || seen.count == MOST_CALLERS || mp_table_find(&seen, &start))
            continue;
        mp_table_insert(&seen, &start);
        if (enter(&finder, site) && finder.prefetches && mp_routine_calls(&finder.routine, entry))
            return true;
    }
    return false;
}
