/* Keeps recorded binaries in perf's build-id cache, so that names outlive a rebuild. */
#pragma once

#include "symbols/elf/binary.h"

/* Does nothing if the binary is there already. Fails with errno set. */
bool mp_cache_binary(const char *cache, const struct mp_binary *binary);
