/* The file that a recording goes to. An older one of that name is replaced as late as possible. */
#pragma once

#include "base/error.h"

struct mp_destination {
    int fd;
    bool pipe;
    const char *name;
    char *path, *temporary; /* the latter is NULL once the file has its name */
};

/* Creates the file under a temporary name. "-" is standard output. */
struct mp_error *mp_destination_init(struct mp_destination *destination, const char *path);

/* Gives it its name. An older file stays as NAME.old. */
struct mp_error *mp_destination_claim(struct mp_destination *destination);

/* Removes the file if it was never claimed. */
void mp_destination_deinit(struct mp_destination *destination);
