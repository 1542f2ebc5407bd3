/* One record of a ring buffer or a file, decoded. Its texts and cursors point into the bytes. */
#pragma once

#include "perfdata/events.h"
#include "perfdata/framing.h"
#include "perfdata/sample.h"

struct mp_build_id {
    uint8_t size; /* 0 if unknown */
    uint8_t bytes[MP_BUILD_ID_LIMIT];
};

struct mp_mapping {
    uint32_t pid, tid, prot, flags, major, minor;
    uint64_t start, size, offset, inode, generation;
    struct mp_build_id build_id;
    const char *path;
};

static inline bool mp_is_kernel_path(const char *path)
{
    return strncmp(path, "[kernel.kallsyms]", 17) == 0;
}

struct mp_task {
    uint32_t pid, tid, parent_pid, parent_tid;
    const char *name; /* COMM only */
};

/* The comments name the members of struct mp_record that each kind fills in. */
enum mp_record_kind {
    MP_RECORD_OTHER,
    MP_RECORD_DAMAGED,
    MP_RECORD_SAMPLE,
    MP_RECORD_MMAP,     /* mapping */
    MP_RECORD_BUILD_ID, /* mapping: path and build_id */
    MP_RECORD_COMM,     /* task */
    MP_RECORD_EXEC,
    MP_RECORD_FORK,
    MP_RECORD_EXIT,
    MP_RECORD_LOST, /* count */
    MP_RECORD_LOST_SAMPLES,
    MP_RECORD_THROTTLE,
    MP_RECORD_CGROUP,     /* mapping: inode as its id, and path */
    MP_RECORD_NAMESPACES, /* mapping: pid, tid, and the cgroup namespace as major and inode */
    MP_RECORD_NOTE,       /* note, body */
};

/* Zero it before its first use, and reuse it: parsing a sample writes only the fields it has. */
struct mp_record {
    enum mp_record_kind kind;
    uint32_t type, note;
    uint16_t misc;
    uint64_t time, count;
    const struct mp_event *event;
    const uint8_t *start; /* NULL for a sample that was decoded from a trace */
    struct mp_cursor body;
    struct mp_sample sample;
    struct mp_mapping mapping;
    struct mp_task task;
    uint64_t sample_type; /* of the sample last parsed */
};

/* In both, `bytes` must hold the whole record: its header, and as many bytes as that says. */
void mp_record_parse(const struct mp_events *events, const uint8_t *bytes, struct mp_record *out);
/* 0 for a record that has no time. */
uint64_t mp_record_time(const struct mp_events *events, const uint8_t *bytes);

/* The thread and CPU of a kernel record other than a sample. A missing field is all ones. */
struct mp_trailer {
    uint32_t pid, tid, cpu;
};

struct mp_trailer mp_record_trailer(const struct mp_record *record);

/* Reads the body of a BUILD_ID record, or of an entry in that feature. */
bool mp_build_id_parse(struct mp_cursor body, uint16_t misc, struct mp_mapping *out);
void mp_build_id_write(mp_bytes *out, uint32_t type, const char *path,
                       const struct mp_build_id *id);
void mp_checksum_write(mp_bytes *out, const char *path, const struct mp_build_id *id);
