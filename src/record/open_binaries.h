/*
 * Closes the binaries that no process maps any more, since each holds a descriptor, its pages and
 * its symbols. What stays is its path and build-id. It is opened again if it is mapped again.
 */
#pragma once

#include "symbols/machine.h"

struct mp_open_binaries {
    struct mp_machine *machine; /* borrowed */
    const char *cache;          /* the build-id cache, or NULL; borrowed */
    int cache_failure;          /* the errno with which a copy to it failed, or 0 */
    struct mp_table open;
    size_t limit;
};

void mp_open_binaries_init(struct mp_open_binaries *binaries, struct mp_machine *machine,
                           const char *cache);
void mp_open_binaries_deinit(struct mp_open_binaries *binaries);

/* Opens a binary that was just mapped, and tells whether it could. */
bool mp_open_binaries_add(struct mp_open_binaries *binaries, struct mp_binary *binary);

/*
 * Does nothing until many are open. `swept` says that processes may have been forgotten since the
 * last call. A binary that the recording needs is copied to the cache before it is closed. Tells
 * whether any was closed, and so whether pointers to their bytes are void.
 */
bool mp_open_binaries_trim(struct mp_open_binaries *binaries, bool swept);

/* Copies the others that the recording needs. Gives 0, or an errno if any copy ever failed. */
int mp_open_binaries_finish(struct mp_open_binaries *binaries);
