/*
 * Closes the binaries that no process maps any more, since each holds a descriptor, its pages and
 * its symbols. What stays is its path and build-id. It is opened again if it is mapped again.
 */
#pragma once

#include "record/options.h"
#include "symbols/machine.h"

struct mp_open_binaries {
    struct mp_machine *machine;              /* borrowed */
    const struct mp_record_options *options; /* borrowed */
    bool caching;                            /* there is a build-id cache, and it has not failed */
    struct mp_table open;
    size_t limit;
};

void mp_open_binaries_init(struct mp_open_binaries *binaries, struct mp_machine *machine,
                           const struct mp_record_options *options);
void mp_open_binaries_deinit(struct mp_open_binaries *binaries);

/* Opens a binary that was just mapped, and tells whether it has an identity to record. */
bool mp_open_binaries_add(struct mp_open_binaries *binaries, struct mp_binary *binary);

/* Copies small binaries to the cache as soon as they are used, in case they are overwritten. */
void mp_open_binaries_keep(struct mp_open_binaries *binaries);

/*
 * Does nothing until many are open. `swept` says that processes may have been forgotten since the
 * last call. A binary that the recording needs is copied to the cache before it is closed. Tells
 * whether any was closed, and so whether pointers to their bytes are void.
 */
bool mp_open_binaries_trim(struct mp_open_binaries *binaries, bool swept);

/* Copies the others that the recording needs. */
void mp_open_binaries_finish(struct mp_open_binaries *binaries);
