/* The file that a recording goes to. An older one of that name is replaced as late as possible. */
#pragma once

#include "base/error.h"

struct mp_destination {
    int fd;
    bool pipe;        /* it is standard output or no regular file, so it is written as a stream */
    const char *name; /* for messages; borrowed */
    char *path;       /* NULL for a pipe */
    char *temporary;  /* the name that the file has until it is claimed; then NULL */
};

/*
 * Creates the file under a temporary name, and locks it until the deinit, which it always needs.
 * Fails if another process is writing to that path. "-" is standard output.
 */
struct mp_error *mp_destination_init(struct mp_destination *destination, const char *path);

/* Renames the file to its real name. An older file there is kept as NAME.old. */
struct mp_error *mp_destination_claim(struct mp_destination *destination);

/* Removes the file if it was never claimed. */
void mp_destination_deinit(struct mp_destination *destination);
