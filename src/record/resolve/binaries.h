/* Which of a process's binaries the recording needs, and which one is memprof's own heap hook. */
#pragma once

#include "symbols/machine.h"

/* Gives the binary at an address, or NULL, and marks it as one to keep in the build-id cache. */
struct mp_binary *mp_mark_used(struct mp_machine *machine, struct mp_space *space,
                               uint64_t address);

/* `binary` may be NULL. */
bool mp_is_hook(const struct mp_binary *binary);
