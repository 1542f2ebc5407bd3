/* The header of a new recording: this machine, and the events as the file will hold them. */
#pragma once

#include "perfdata/header.h"
#include "record/plan.h"

/* For each event of a plan, the index of the file's event that its records go under. */
typedef MP_VEC(size_t) mp_file_events;

/*
 * Fills in a zeroed header and `file_events`; the caller deinits both, even on failure. The header
 * borrows texts from the plan and from `invocation`, which is memprof's own arguments or NULL.
 * `physical` says that the recorder adds physical addresses to the samples.
 */
struct mp_error *mp_describe_recording(struct mp_header *header, mp_file_events *file_events,
                                       const struct mp_plan *plan, char **invocation,
                                       bool physical);
