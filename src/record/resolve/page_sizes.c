#include "record/resolve/page_sizes.h"

#include "base/clock.h"
#include "base/file.h"

#include <unistd.h>

#define BUDGET_SHARE 0.002
#define ALLOWANCE ((int64_t)(8 * MP_MS))
/* Pages can be merged or split at any time. Each reading lasts twice as long as the one before. */
#define FIRST_LIFETIME MP_SECOND
#define LONGEST_LIFETIME (10 * MP_SECOND)
/* A mapping that the last reading lacks may be asked for again after this long. */
#define SHORTEST_PAUSE (10 * MP_MS)
/* The walk holds up the process's own calls of mmap(), for about 3 ms a gigabyte. */
#define MOST_RESIDENT (UINT64_C(16) << 30)

/* A mapping has one page size if no more than one part in this many has the other. */
enum { STRAY_PART = 8 };

void mp_page_sizes_init(struct mp_page_sizes *sizes)
{
    const uint64_t base = (uint64_t)getpagesize();
    /* A huge page takes the place of one page of 8-byte entries. */
    *sizes = (struct mp_page_sizes){base, base * (base / 8), mp_budget(BUDGET_SHARE, ALLOWANCE)};
}

void mp_page_sizes_deinit(struct mp_page_sizes *sizes)
{
    for (size_t i = 0; i < MP_PAGE_MAPS; i++)
        mp_vec_deinit(&sizes->maps[i].ranges);
}

void mp_page_sizes_forget(struct mp_page_sizes *sizes, const struct mp_mapping *mapping)
{
    for (struct mp_page_map *map = sizes->maps; map < sizes->maps + MP_PAGE_MAPS; map++) {
        if (map->pid != mapping->pid)
            continue;
        for (size_t i = mp_vec_rank(&map->ranges, end, mapping->start);
             i < map->ranges.count && map->ranges.at[i].start < mapping->start + mapping->size;
             i++) {
            /* The heap is reported whole each time that it grows, and stays as it was. */
            struct mp_page_range *range = &map->ranges.at[i];
            if (!mp_starts_with(mapping->path, "["))
                range->page_size = 0;
            else if (range->start == mapping->start && range->page_size)
                range->end = MP_MAX(
                    range->end, MP_MIN(mapping->start + mapping->size,
                                       i + 1 < map->ranges.count ? range[1].start : UINT64_MAX));
        }
    }
}

/* The fields of one mapping, in bytes. */
struct usage {
    uint64_t kernel_page, resident, huge;
};

static void add_field(struct usage *usage, const char *name, uint64_t bytes)
{
    if (mp_starts_with(name, "KernelPageSize:"))
        usage->kernel_page = bytes;
    else if (mp_starts_with(name, "Rss:"))
        usage->resident = bytes;
    else if (mp_starts_with(name, "AnonHugePages:") || mp_starts_with(name, "ShmemPmdMapped:") ||
             mp_starts_with(name, "FilePmdMapped:"))
        usage->huge += bytes;
}

/* Memory that is only read maps the kernel's zero page, which does not count as resident. */
static uint64_t page_size_of(const struct mp_page_sizes *sizes, const struct usage *usage)
{
    const uint64_t stray = usage->resident / STRAY_PART;
    if (usage->kernel_page > sizes->base_size)
        return usage->kernel_page;
    if (!usage->resident)
        return 0;
    return usage->huge <= stray                     ? sizes->base_size
           : usage->huge + stray >= usage->resident ? sizes->huge_size
                                                    : 0;
}

static void read_ranges(const struct mp_page_sizes *sizes, struct mp_page_map *map, uint32_t tid)
{
    MP_AUTOFREE char *statm = mp_read_text("/proc/%u/task/%u/statm", map->pid, tid);
    const char *resident = statm ? strchr(statm, ' ') : NULL;
    if (!resident || strtoull(resident, NULL, 10) * sizes->base_size > MOST_RESIDENT)
        return;
    MP_AUTOFREE char *text = mp_read_text("/proc/%u/task/%u/smaps", map->pid, tid);
    struct usage usage = {0};
    /* A process that has ended shows nothing, and its last samples need the old reading. */
    if (text && *text)
        map->ranges.count = 0;
    for (char *rest = text, *line, *end; (line = strsep(&rest, "\n"));) {
        const uint64_t start = strtoull(line, &end, 16);
        if (*end == '-') {
            mp_vec_push(&map->ranges, {start, strtoull(end + 1, NULL, 16)});
            usage = (struct usage){0};
        } else if (map->ranges.count && (end = strchr(line, ':'))) {
            add_field(&usage, line, strtoull(end + 1, NULL, 10) << 10);
            map->ranges.at[map->ranges.count - 1].page_size = page_size_of(sizes, &usage);
        }
    }
}

static struct mp_page_map *map_of(struct mp_page_sizes *sizes, const struct mp_space *space)
{
    struct mp_page_map *oldest = sizes->maps;
    for (struct mp_page_map *map = oldest; map < sizes->maps + MP_PAGE_MAPS; map++) {
        if (map->space == space->id)
            return map;
        oldest = map->read_at < oldest->read_at ? map : oldest;
    }
    mp_vec_deinit(&oldest->ranges);
    *oldest = (struct mp_page_map){space->id, .pid = space->pid};
    return oldest;
}

static uint64_t look_up(const struct mp_page_map *map, uint64_t address)
{
    const size_t rank = mp_vec_rank(&map->ranges, start, address);
    return rank && address < map->ranges.at[rank - 1].end ? map->ranges.at[rank - 1].page_size : 0;
}

uint64_t mp_page_size_at(struct mp_page_sizes *sizes, const struct mp_space *space, uint32_t tid,
                         const struct mp_map *map, uint64_t address)
{
    /* The mappings of hugetlbfs are never this small, except for its rare sizes below 2 MiB. */
    if (map && map->end - map->start < MP_MIN(sizes->huge_size, 2 << 20))
        return sizes->base_size;
    struct mp_page_map *known = map_of(sizes, space);
    const uint64_t size = look_up(known, address), now = mp_now();
    if (now < known->read_at + (size ? known->lifetime : SHORTEST_PAUSE) ||
        mp_budget_left(&sizes->budget, now) <= (size ? ALLOWANCE / 2 : 0))
        return size;
    const uint64_t start = mp_own_cpu_time();
    read_ranges(sizes, known, tid);
    sizes->budget.left -= (int64_t)(mp_own_cpu_time() - start);
    known->read_at = now;
    known->lifetime = size ? MP_MIN(2 * known->lifetime, LONGEST_LIFETIME) : FIRST_LIFETIME;
    return look_up(known, address);
}
