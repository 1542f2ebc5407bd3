/* The payload of a tracepoint's samples, by the description of it that the recording holds. */
#pragma once

#include "perfdata/file.h"

struct mp_trace_field {
    const char *name;
    uint32_t offset, size;
    enum {
        MP_TRACE_UNSIGNED,
        MP_TRACE_SIGNED,
        MP_TRACE_ADDRESS,
        MP_TRACE_TEXT,
        MP_TRACE_BYTES
    } kind;
    /*
     * An indirect field holds the offset and length of its value. The offset counts from the
     * payload's start, or from the field's end if it is `relative`.
     */
    bool indirect, relative;
};

struct mp_trace_format {
    struct mp_trace_field *fields; /* without those that every tracepoint has */
    size_t count;
};

/*
 * `id` is the event's config. The fields live in `arena`. There are none if the recording does not
 * describe the event.
 */
struct mp_trace_format mp_trace_format_find(const struct mp_perf_file *perf_file, uint64_t id,
                                            struct mp_arena *arena);

/* Appends "name=value" for each field, with spaces between. */
void mp_trace_describe(const struct mp_trace_format *format, struct mp_cursor payload,
                       mp_bytes *out);
