/* Writes down which build of each binary was mapped, so that a report can find the right one. */
#pragma once

#include "perfdata/header.h"
#include "symbols/machine.h"

struct mp_build_ids {
    struct mp_table paths; /* for each, the binary whose build-id was written last */
};

void mp_build_ids_init(struct mp_build_ids *ids);
void mp_build_ids_deinit(struct mp_build_ids *ids);

/*
 * Appends the build-id or checksum of an open binary to `out`, unless that path's last one was the
 * same. Write it before the mapping, so that a file that is cut short has it too.
 */
void mp_build_ids_write(struct mp_build_ids *ids, const struct mp_binary *binary, mp_bytes *out);

/* Lists the last build-id of each path in the header, which then borrows the machine's paths. */
void mp_build_ids_add_to_header(const struct mp_build_ids *ids, struct mp_header *header);
