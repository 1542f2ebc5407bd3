/*
 * Records in the kernel's format that the recorder makes itself, chiefly from /proc for what
 * existed before the recording began. Each function appends them to `out`, stamped with `time`.
 */
#pragma once

#include "record/target/target.h"

/* The thread names and mappings that the kernel would have reported, had we seen them appear. */
void mp_synthesize_processes(mp_bytes *out, const struct mp_target *target, uint64_t time);

/* The mapping of the kernel's code, if we may read its addresses. */
void mp_synthesize_kernel_map(mp_bytes *out, uint64_t time);

/* A report that the file's first event lost `count` records. */
void mp_synthesize_lost(mp_bytes *out, uint64_t count, uint64_t time);
