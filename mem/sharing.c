#include "mem/sharing.h"

/* The layout of glibc's locks, in bytes from the word that they change atomically. */
enum { MUTEX_OWNER = 8, MUTEX_USERS = 12, MUTEX_KIND = 16, MUTEX_FIELDS = 24, LARGEST_LOCK = 56 };

/*
 * Bytes count as exclusive to one thread if other threads, had they accessed them as it does, would
 * have been sampled there this many times, or if this many probes saw other cores access only other
 * bytes.
 */
#define MIN_EXPECTED_SAMPLES 4.0
enum { CONTRASTS_NEEDED = 2 };

/* The bytes of the line that an access is judged by. */
struct byte_range {
    unsigned start, end;
    /* The access's fraction of the line's samples, plus its fraction of the line's probe hits. */
    double share;
};

static bool writes(const struct mp_line_access *access)
{
    return access->op & MP_OP_STORE;
}

static bool has_word(const struct mp_line_access *accesses, size_t count, unsigned offset,
                     bool written)
{
    for (size_t i = 0; i < count; i++)
        if (accesses[i].offset == offset && accesses[i].size == 4 &&
            writes(&accesses[i]) == written)
            return true;
    return false;
}

/* Whether `access` is to another field of the lock whose atomic word `lock` accesses. */
static bool is_part_of_lock(const struct mp_line_access *access, const struct mp_line_access *lock,
                            const struct mp_line_access *accesses, size_t count)
{
    unsigned distance = (unsigned)(access->offset - lock->offset);
    if (access->lock_code && lock->lock_code)
        return distance < LARGEST_LOCK;
    if (distance >= MUTEX_FIELDS || access->size > 4 || lock->size > 4)
        return false;
    if (access->library_code && lock->library_code)
        return true;
    return has_word(accesses, count, lock->offset + MUTEX_KIND, false) &&
           has_word(accesses, count, lock->offset + MUTEX_OWNER, true) &&
           has_word(accesses, count, lock->offset + MUTEX_USERS, true);
}

/*
 * A lock counts as one variable, so an access to any of its fields is given the range of the
 * nearest atomic word before it.
 */
static struct byte_range range_of(const struct mp_line_access *access,
                                  const struct mp_line_access *accesses, size_t count)
{
    const struct mp_line_access *lock = NULL;
    for (const struct mp_line_access *other = accesses; other < accesses + count && !access->locked;
         other++)
        if (other->locked && other->offset <= access->offset &&
            (!lock || other->offset > lock->offset))
            lock = other;
    if (lock && is_part_of_lock(access, lock, accesses, count))
        access = lock;
    else if (!lock && !access->locked && access->lock_code && access->offset < LARGEST_LOCK)
        return (struct byte_range){0, 1, 0}; /* a lock that starts on the previous line */
    return (struct byte_range){access->offset, access->offset + (access->size ? access->size : 1U),
                               0};
}

/*
 * One access compared with the others on its line. Its rivals are the accesses of other threads
 * that conflict with it, because at least one side writes.
 */
struct comparison {
    /* Sums of shares: its own thread's on these bytes, all rivals', and rivals' on these bytes. */
    double own, rivals, overlapping;
    double own_samples, thread_samples, foreign_samples, contrasts;
    /* Its own thread writes these bytes. */
    bool written;
};

static struct comparison compare_access(const struct mp_line_access *accesses,
                                        const struct byte_range *ranges, size_t count, size_t self)
{
    struct comparison comparison = {0};
    for (size_t i = 0; i < count; i++)
        comparison.written |= writes(&accesses[i]) && accesses[i].tid == accesses[self].tid &&
                              ranges[i].start < ranges[self].end &&
                              ranges[self].start < ranges[i].end;
    for (size_t i = 0; i < count; i++) {
        const struct mp_line_access *access = &accesses[i];
        bool overlaps = ranges[i].start < ranges[self].end && ranges[self].start < ranges[i].end;
        if (access->tid == accesses[self].tid) {
            comparison.thread_samples += (double)access->samples;
            comparison.own_samples += overlaps ? (double)access->samples : 0;
            comparison.own += overlaps ? ranges[i].share : 0;
            comparison.contrasts += overlaps ? (double)access->contrasts : 0;
            continue;
        }
        comparison.foreign_samples += (double)access->samples;
        if (comparison.written || writes(access)) {
            comparison.rivals += ranges[i].share;
            comparison.overlapping += overlaps ? ranges[i].share : 0;
        }
    }
    return comparison;
}

/* The line's blame, by kind of sharing. `false_reads` is the readers' part of `false_part`. */
struct blame_totals {
    double false_part, false_reads, true_part, unknown;
};

static void judge_access(struct mp_line_access *access, const struct comparison *comparison,
                         struct blame_totals *totals)
{
    access->verdict = MP_UNPROVEN;
    if (comparison->rivals <= 0) {
        totals->unknown += access->blame;
        return;
    }
    /*
     * A thread that accesses the bytes only now and then, as a monitor does, causes few transfers.
     * So only a fraction of the blame counts as true sharing while overlapping rivals are rare.
     */
    double scale = comparison->own < comparison->rivals ? comparison->own : comparison->rivals;
    double shared = 4 * comparison->overlapping >= scale ? 1 : 4 * comparison->overlapping / scale;
    double expected =
        comparison->own_samples < 2
            ? 0
            : comparison->foreign_samples * comparison->own_samples / comparison->thread_samples;
    bool exclusive = expected >= MIN_EXPECTED_SAMPLES || comparison->contrasts >= CONTRASTS_NEEDED;
    double rest = access->blame * (1 - shared);
    totals->true_part += access->blame * shared;
    totals->false_part += exclusive ? rest : 0;
    totals->false_reads += exclusive && !comparison->written ? rest : 0;
    totals->unknown += exclusive ? 0 : rest;
    access->verdict = shared >= 0.5 ? MP_TRUE_SHARING : exclusive ? MP_FALSE_SHARING : MP_UNPROVEN;
}

enum mp_verdict mp_sharing_judge(struct mp_line_access *accesses, size_t count)
{
    struct byte_range ranges[MP_MAX_LINE_ACCESSES];
    double samples = 0, hits = 0;
    for (size_t i = 0; i < count; i++) {
        samples += (double)accesses[i].samples;
        hits += (double)accesses[i].hits;
    }
    for (size_t i = 0; i < count; i++) {
        ranges[i] = range_of(&accesses[i], accesses, count);
        ranges[i].share = (samples ? (double)accesses[i].samples / samples : 0) +
                          (hits ? (double)accesses[i].hits / hits : 0);
    }
    struct blame_totals totals = {0};
    for (size_t i = 0; i < count; i++) {
        struct comparison comparison = compare_access(accesses, ranges, count, i);
        judge_access(&accesses[i], &comparison, &totals);
    }
    double known = totals.false_part + totals.true_part;
    if (known <= 0 || known < totals.unknown)
        return MP_UNPROVEN;
    /*
     * Threads that only read data beside a shared counter are the first to fetch the line after
     * each write, so those transfers are false sharing although the counter is truly shared.
     */
    if (totals.true_part < 0.1 * known || totals.false_reads >= 0.4 * known)
        return MP_FALSE_SHARING;
    return totals.false_part < 0.1 * known ? MP_TRUE_SHARING : MP_MIXED;
}

const char *mp_verdict_name(enum mp_verdict verdict)
{
    static const char *const names[] = {"unproven", "false-sharing", "true-sharing", "mixed"};
    return names[verdict];
}
