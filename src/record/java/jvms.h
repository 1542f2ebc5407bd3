/* Names the code and the objects of the HotSpot JVMs among the recorded processes. */
#pragma once

#include "record/java/objects.h"

struct mp_jvms {
    struct mp_machine *machine; /* borrowed */
    uint64_t clock_offset;
    struct mp_table processes;
};

/* `clock_offset` is how far the samples' clock is ahead of mp_now(). */
void mp_jvms_init(struct mp_jvms *jvms, struct mp_machine *machine, uint64_t clock_offset);
void mp_jvms_deinit(struct mp_jvms *jvms);
void mp_jvms_next_round(struct mp_jvms *jvms);

struct mp_java_stop {
    uint32_t pid, tid;
    uint64_t ip;
    struct mp_java_access access; /* its address may be 0 */
};

/*
 * Appends the notes that a thread in a JVM's generated code needs. Tells whether it accessed the
 * Java heap, and then sets `object` as mp_java_object_at() gives it.
 */
bool mp_jvms_resolve(struct mp_jvms *jvms, struct mp_java_stop stop, uint32_t *last_id,
                     uint32_t *object, mp_bytes *notes);
