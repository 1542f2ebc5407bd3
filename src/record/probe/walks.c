#include "record/probe/walks.h"

#include "record/probe/worth.h"

#define BUDGET_SHARE 0.002
#define ALLOWANCE ((int64_t)(6 * MP_MS))

enum {
    MAX_SITES = 4096,
    FIRST_WALK = 4,   /* samples */
    LEAST_PART = 100, /* a site needs one sample in this many */
    PROVEN = 16,      /* samples, from which a site counts as more than part of a set-up */
    WALKS_PER_STEP = 3,
    LEAST_ADDRESSES = 4,
    FAR = 256 << 10,  /* bytes between successive samples, which no L2 is sure to hold */
    LOOP_BYTES = 256, /* instructions this close are taken to be in one loop */
    THREAD_SLOTS = 4,
    NODE_REACH = 128, /* a node's links are looked for this many bytes around an access */
};

_Static_assert((int)MP_BURST_HITS <= (int)MP_WALK_ADDRESSES &&
                   (int)MP_MAX_AHEAD <= (int)MP_MAX_COMPANIONS,
               "a walk has room for a burst and a lap");

/* One instruction of one address space. */
struct site {
    uint64_t space, ip;
    uint64_t life; /* of the thread that was sampled there last */
    uint64_t sampled_at, samples, next_walk, walks;
    uint64_t samples_before; /* of all sites, at its first */
    struct {
        uint64_t life, address;
    } last[THREAD_SLOTS];
    uint64_t moves, far_moves; /* from a thread's sample to its next */
    uint32_t pid;
    bool loses_addresses, due;
};

void mp_walks_init(struct mp_walks *walks, struct mp_machine *machine,
                   struct mp_live_resolver *resolver, struct mp_open_threads *threads)
{
    *walks = (struct mp_walks){machine,
                               resolver,
                               threads,
                               MP_TABLE(struct site, 2),
                               MP_TABLE(uint64_t[2], 2),
                               .budget = mp_budget(BUDGET_SHARE, ALLOWANCE)};
}

void mp_walks_deinit(struct mp_walks *walks)
{
    mp_table_deinit(&walks->sites);
    mp_table_deinit(&walks->loops);
    mp_vec_deinit(&walks->due);
}

/* `address` is 0 if it was lost. */
static void add_move(struct site *site, uint64_t address)
{
    __auto_type last = &site->last[site->life % THREAD_SLOTS];
    const uint64_t distance = mp_step_length(address - last->address);
    if (last->life == site->life) {
        site->moves += distance || !address;
        site->far_moves += distance >= FAR;
    }
    last->life = site->life;
    last->address = address;
}

static bool goes_far(const struct site *site)
{
    return site->far_moves * 4 >= site->moves;
}

/*
 * An instruction that keeps to one place has no pattern. One that keeps to little data can only be
 * slow by conflicts, and one walk shows those for its whole loop. One that loses its addresses
 * shows nothing without a walk.
 */
static bool has_more_to_show(const struct mp_walks *walks, const struct site *site)
{
    if (site->loses_addresses && !site->walks && site->samples >= PROVEN)
        return true;
    return site->moves &&
           (goes_far(site) ||
            (site->samples >= PROVEN &&
             !mp_table_find(&walks->loops, MP_KEY(site->space, site->ip / LOOP_BYTES))));
}

void mp_walks_add_sample(struct mp_walks *walks, const struct mp_sample *sample)
{
    walks->samples++;
    const bool lost =
        sample->extra.resolution == MP_UNKNOWN_BASE || sample->extra.resolution == MP_OBJECT_ONLY;
    if (!(sample->addr || lost) || mp_sample_mode(sample) != PERF_RECORD_MISC_USER)
        return;
    const struct mp_thread *thread = mp_machine_thread(walks->machine, sample->pid, sample->tid);
    struct site *site = mp_table_get(&walks->sites, MP_KEY(thread->space->id, sample->ip));
    if (!site->samples++) {
        site->pid = sample->pid;
        site->samples_before = walks->samples;
        site->next_walk = FIRST_WALK;
    }
    site->life = mp_thread_life(thread);
    site->loses_addresses |= lost;
    add_move(site, mp_sample_object(sample));
    site->sampled_at = sample->time;
    if (site->due || site->samples < site->next_walk || !has_more_to_show(walks, site) ||
        site->samples * LEAST_PART < walks->samples - site->samples_before)
        return;
    site->due = true;
    mp_vec_push(&walks->due, mp_table_index(&walks->sites, site));
}

static bool leads_to(const uint64_t *words, size_t count, uint64_t from, uint64_t to)
{
    bool found = false;
    for (size_t i = 0; i < count; i++)
        found |= words[i] - to + NODE_REACH < 2 * (uint64_t)NODE_REACH;
    return found && to - from + 2 * (uint64_t)NODE_REACH > 4 * (uint64_t)NODE_REACH;
}

/* The memory is read after the walk, so links that have changed since are missed. */
static uint64_t count_links(const struct mp_space *space, const struct mp_walk_head *head)
{
    uint64_t links = 0, words[2 * NODE_REACH / 8];
    for (size_t i = 1; i < head->count; i++) {
        const uint64_t from = head->addresses[i - 1];
        links += mp_read_space(space, (uint32_t)head->tid, from / 8 * 8 - NODE_REACH, words,
                               sizeof(words)) &&
                 leads_to(words, MP_COUNT(words), from, head->addresses[i]);
    }
    return links;
}

static void add_companions(struct mp_live_resolver *resolver, const mp_burst_ends ends,
                           struct mp_walk *walk)
{
    struct mp_accesses_ahead first, last;
    mp_resolve_lap(resolver, &ends[0], &first);
    mp_resolve_lap(resolver, &ends[1], &last);
    mp_array_each (access, first.at, first.count) {
        if (access->ip == walk->head.ip)
            continue;
        struct mp_companion *companion = &walk->companions[walk->companion_count++];
        *companion = (struct mp_companion){access->ip, access->size, access->op, access->address};
        for (size_t i = last.count; i-- > 0;)
            companion->last = last.at[i].ip == access->ip ? last.at[i].address : companion->last;
    }
}

static bool take_walk(struct mp_walks *walks, const struct site *site, uint64_t time, mp_bytes *out)
{
    const uint32_t tid = (uint32_t)site->life;
    struct mp_burst burst;
    mp_burst_ends ends;
    walks->budget.left -=
        (int64_t)mp_run_burst(walks->threads, walks->resolver, tid,
                              (const uint64_t[MP_MAX_PATHS]){site->ip}, 0, &burst, ends);
    const struct mp_executions *seen = burst.paths;
    if (seen->count < LEAST_ADDRESSES)
        return false;
    struct mp_walk walk = {{site->pid, tid, site->ip, seen->access.size, seen->access.op,
                            mp_resolve_page_size(walks->resolver, ends, seen->addresses[0]),
                            .count = seen->count}};
    const uint64_t start = mp_own_cpu_time();
    memcpy(walk.head.addresses, seen->addresses, seen->count * sizeof(*seen->addresses));
    walk.head.links =
        count_links(mp_machine_thread(walks->machine, site->pid, tid)->space, &walk.head);
    add_companions(walks->resolver, ends, &walk);
    mp_walk_write(out, time, &walk);
    walks->budget.left -= (int64_t)(mp_own_cpu_time() - start) / 2;
    return true;
}

/* Takes from the list the site with the most samples for each walk that it has had. */
static struct site *take_neediest(struct mp_walks *walks)
{
    size_t *best = walks->due.at;
    mp_vec_each (index, &walks->due) {
        const struct site *one = mp_table_at(&walks->sites, *index),
                          *other = mp_table_at(&walks->sites, *best);
        if (one->samples * (other->walks * other->walks + 1) >
            other->samples * (one->walks * one->walks + 1))
            best = index;
    }
    struct site *site = mp_table_at(&walks->sites, *best);
    *best = walks->due.at[--walks->due.count];
    site->due = false;
    return site;
}

/*
 * The part of the budget that a site must leave. Without it, a program's set-up would spend all,
 * and its main loop would be seen only as it began.
 */
static int64_t reserve_above(const struct site *site)
{
    return site->samples >> (site->walks ? 2 : 0) < PROVEN ? ALLOWANCE * 2 / 3
           : site->walks                                   ? ALLOWANCE / 4
                                                           : 0;
}

static uint64_t worth_of_site(const void *entry, void *machine)
{
    const struct site *site = entry;
    return mp_machine_has_space(machine, site->pid, site->space)
               ? mp_worth(site->sampled_at, site->samples, site->walks)
               : 0;
}

void mp_walks_step(struct mp_walks *walks, uint64_t time, mp_bytes *out)
{
    for (int i = 0; i < WALKS_PER_STEP && walks->due.count; i++) {
        struct site *site = take_neediest(walks);
        if (mp_budget_left(&walks->budget, time) <= reserve_above(site))
            break;
        if (!has_more_to_show(walks, site))
            continue;
        const bool walked =
            mp_machine_has_life(walks->machine, site->life) && take_walk(walks, site, time, out);
        site->walks += walked;
        if (walks->loops.count == MAX_SITES)
            mp_table_deinit(&walks->loops);
        if (walked && !goes_far(site))
            mp_table_get(&walks->loops, MP_KEY(site->space, site->ip / LOOP_BYTES));
        /* If the thread was elsewhere, the next try comes soon. */
        site->next_walk = site->samples + (walked ? site->samples : site->samples / 16 + 1);
    }
    /* The others ask again with their next sample. */
    mp_vec_each (index, &walks->due)
        ((struct site *)mp_table_at(&walks->sites, *index))->due = false;
    walks->due.count = 0;
    mp_table_trim(&walks->sites, &walks->sites_limit, MAX_SITES, worth_of_site, walks->machine);
}
