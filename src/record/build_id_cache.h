/* Keeps recorded binaries in perf's build-id cache, so that names outlive a rebuild. */
#pragma once

#include "symbols/machine.h"

/*
 * Copies each binary that is marked as used to the directory `cache`, unless it is there already.
 * Stops at the first failure, with errno set.
 */
bool mp_cache_used_binaries(const char *cache, const struct mp_machine *machine);
