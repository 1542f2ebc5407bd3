#include "mem/lock_layout.h"

/* The layout of glibc's locks, in bytes from the word that they change atomically. */
enum { MUTEX_OWNER = 8, MUTEX_USERS = 12, MUTEX_KIND = 16, MUTEX_FIELDS = 24, LARGEST_LOCK = 56 };

static bool has_word(const struct mp_line_access *accesses, size_t count, unsigned offset,
                     bool written)
{
    for (size_t i = 0; i < count; i++)
        if (accesses[i].offset == offset && accesses[i].size == 4 &&
            ((accesses[i].op & MP_OP_STORE) != 0) == written)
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

unsigned mp_lock_word(const struct mp_line_access *access, const struct mp_line_access *accesses,
                      size_t count)
{
    const struct mp_line_access *lock = NULL;
    if (access->locked)
        return access->offset;
    for (const struct mp_line_access *other = accesses; other < accesses + count; other++)
        if (other->locked && other->offset <= access->offset &&
            (!lock || other->offset > lock->offset))
            lock = other;
    if (lock)
        return is_part_of_lock(access, lock, accesses, count) ? lock->offset : access->offset;
    return access->lock_code && access->offset < LARGEST_LOCK ? 0 : access->offset;
}
