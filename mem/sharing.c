#include "mem/sharing.h"

/* The layout of glibc's locks, in bytes from the word that they change atomically. */
enum { MUTEX_OWNER = 8, MUTEX_USERS = 12, MUTEX_KIND = 16, MUTEX_FIELDS = 24, LARGEST_LOCK = 56 };

/* Bytes count as one thread's own if others would have been sampled on them this often. */
#define EXPECTED_SIGHTINGS 4.0
enum { CONTRASTS_NEEDED = 2 };

struct data_name {
    unsigned start, end;
    double presence;
};

static bool writes(const struct mp_line_access *touch)
{
    return touch->op & MP_OP_STORE;
}

static bool has_word(const struct mp_line_access *touches, size_t count, unsigned offset,
                     bool written)
{
    for (size_t i = 0; i < count; i++)
        if (touches[i].offset == offset && touches[i].size == 4 && writes(&touches[i]) == written)
            return true;
    return false;
}

static bool belongs_to(const struct mp_line_access *touch, const struct mp_line_access *lock,
                       const struct mp_line_access *touches, size_t count)
{
    unsigned distance = (unsigned)(touch->offset - lock->offset);
    if (touch->lock_code && lock->lock_code)
        return distance < LARGEST_LOCK;
    if (distance >= MUTEX_FIELDS || touch->size > 4 || lock->size > 4)
        return false;
    if (touch->library_code && lock->library_code)
        return true;
    return has_word(touches, count, lock->offset + MUTEX_KIND, false) &&
           has_word(touches, count, lock->offset + MUTEX_OWNER, true) &&
           has_word(touches, count, lock->offset + MUTEX_USERS, true);
}

/* A lock is one datum: its other words stand for the nearest atomic word before them. */
static struct data_name datum_of(const struct mp_line_access *touch,
                                 const struct mp_line_access *touches, size_t count)
{
    const struct mp_line_access *lock = NULL;
    for (const struct mp_line_access *other = touches; other < touches + count && !touch->locked;
         other++)
        if (other->locked && other->offset <= touch->offset &&
            (!lock || other->offset > lock->offset))
            lock = other;
    if (lock && belongs_to(touch, lock, touches, count))
        touch = lock;
    else if (!lock && !touch->locked && touch->lock_code && touch->offset < LARGEST_LOCK)
        return (struct data_name){0, 1, 0}; /* of a lock that starts on the line before */
    return (struct data_name){touch->offset, touch->offset + (touch->size ? touch->size : 1U), 0};
}

/* How a touch stands among the others. "Rivals" are other threads' touches that take its line away.
 */
struct standing {
    double own, rivals, overlapping;
    double own_samples, thread_samples, foreign_samples, contrasts;
    bool written;
};

static struct standing standing_of(const struct mp_line_access *touches,
                                   const struct data_name *data, size_t count, size_t self)
{
    struct standing standing = {0};
    for (size_t i = 0; i < count; i++)
        standing.written |= writes(&touches[i]) && touches[i].tid == touches[self].tid &&
                            data[i].start < data[self].end && data[self].start < data[i].end;
    for (size_t i = 0; i < count; i++) {
        const struct mp_line_access *touch = &touches[i];
        bool overlaps = data[i].start < data[self].end && data[self].start < data[i].end;
        if (touch->tid == touches[self].tid) {
            standing.thread_samples += (double)touch->samples;
            standing.own_samples += overlaps ? (double)touch->samples : 0;
            standing.own += overlaps ? data[i].presence : 0;
            standing.contrasts += overlaps ? (double)touch->contrasts : 0;
            continue;
        }
        standing.foreign_samples += (double)touch->samples;
        if (standing.written || writes(touch)) {
            standing.rivals += data[i].presence;
            standing.overlapping += overlaps ? data[i].presence : 0;
        }
    }
    return standing;
}

struct parts {
    double false_part, false_reads, true_part, unknown;
};

static void judge_touch(struct mp_line_access *touch, const struct standing *standing,
                        struct parts *parts)
{
    touch->verdict = MP_UNPROVEN;
    if (standing->rivals <= 0) {
        parts->unknown += touch->blame;
        return;
    }
    /* A thread that looks at the bytes now and then, as a monitor does, causes few hand-overs. */
    double scale = standing->own < standing->rivals ? standing->own : standing->rivals;
    double shared = 4 * standing->overlapping >= scale ? 1 : 4 * standing->overlapping / scale;
    double expected =
        standing->own_samples < 2
            ? 0
            : standing->foreign_samples * standing->own_samples / standing->thread_samples;
    bool exclusive = expected >= EXPECTED_SIGHTINGS || standing->contrasts >= CONTRASTS_NEEDED;
    double rest = touch->blame * (1 - shared);
    parts->true_part += touch->blame * shared;
    parts->false_part += exclusive ? rest : 0;
    parts->false_reads += exclusive && !standing->written ? rest : 0;
    parts->unknown += exclusive ? 0 : rest;
    touch->verdict = shared >= 0.5 ? MP_TRUE_SHARING : exclusive ? MP_FALSE_SHARING : MP_UNPROVEN;
}

enum mp_verdict mp_sharing_judge(struct mp_line_access *touches, size_t count)
{
    struct data_name data[MP_MAX_LINE_ACCESSES];
    double samples = 0, hits = 0;
    for (size_t i = 0; i < count; i++) {
        samples += (double)touches[i].samples;
        hits += (double)touches[i].hits;
    }
    for (size_t i = 0; i < count; i++) {
        data[i] = datum_of(&touches[i], touches, count);
        data[i].presence = (samples ? (double)touches[i].samples / samples : 0) +
                           (hits ? (double)touches[i].hits / hits : 0);
    }
    struct parts parts = {0};
    for (size_t i = 0; i < count; i++) {
        struct standing standing = standing_of(touches, data, count, i);
        judge_touch(&touches[i], &standing, &parts);
    }
    double known = parts.false_part + parts.true_part;
    if (known <= 0 || known < parts.unknown)
        return MP_UNPROVEN;
    /* Readers beside a shared counter fetch the line first, so those hand-overs are theirs. */
    if (parts.true_part < 0.1 * known || parts.false_reads >= 0.4 * known)
        return MP_FALSE_SHARING;
    return parts.false_part < 0.1 * known ? MP_TRUE_SHARING : MP_MIXED;
}

const char *mp_verdict_name(enum mp_verdict verdict)
{
    static const char *const names[] = {"unproven", "false-sharing", "true-sharing", "mixed"};
    return names[verdict];
}
