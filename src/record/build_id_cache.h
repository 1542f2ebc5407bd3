/* Keeps recorded binaries in perf's build-id cache, so that names outlive a rebuild. */
#pragma once

#include "record/options.h"
#include "symbols/machine.h"

/*
 * Copies each binary that is marked as used to the directory `options->cache`, unless it is there
 * already, and keeps our copies within their limit. It tells of any that it cannot keep.
 */
void mp_cache_binaries(const struct mp_record_options *options, const struct mp_machine *machine);

/* The same for a caller that has only the directory. It tells on standard error, and gives true. */
bool mp_cache_used_binaries(const char *cache, const struct mp_machine *machine);
