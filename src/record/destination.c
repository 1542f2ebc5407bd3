#include "record/destination.h"

#include "base/file.h"
#include "perfdata/format.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static struct mp_error *refusal(const char *path)
{
    return mp_error(MP_ERROR_SYSTEM, "cannot write %s: %m. Choose another place with -o FILE.",
                    path);
}

struct mp_error *mp_destination_init(struct mp_destination *destination, const char *path)
{
    *destination = (struct mp_destination){.fd = -1, .name = path};
    struct stat status;
    if (strcmp(path, "-") == 0) {
        if (isatty(STDOUT_FILENO))
            return mp_error(MP_ERROR_USAGE,
                            "-o - writes binary data. Pipe it on, or redirect it to a file.");
        destination->name = "standard output";
        destination->pipe = true;
        destination->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    } else if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        destination->pipe = true;
        destination->fd = open(path, O_WRONLY | O_CLOEXEC);
    } else {
        char *target = realpath(path, NULL); /* write through a symbolic link, and keep it */
        destination->path = target ? target : mp_format("%s", path);
        destination->temporary = mp_format("%s.XXXXXX", destination->path);
        destination->fd = mkostemp(destination->temporary, O_CLOEXEC);
    }
    return destination->fd < 0 ? refusal(path) : NULL;
}

/* Whether a file is empty, or a recording whose header does not yet give the size of its data. */
static bool is_unfinished(const char *path)
{
    MP_AUTO(mp_close) int fd = mp_open_regular(path);
    uint64_t header[MP_FILE_HEADER_SIZE / 8];
    ssize_t size = read(fd, header, sizeof(header));
    return size == 0 || (size == sizeof(header) && header[0] == MP_FILE_MAGIC &&
                         header[1] == MP_FILE_HEADER_SIZE && !header[6]);
}

struct mp_error *mp_destination_claim(struct mp_destination *destination)
{
    if (!destination->temporary)
        return NULL;
    MP_AUTOFREE char *old = mp_format("%s.old", destination->path);
    /* What a failed run left behind must not push out the good recording before it. */
    bool keep = access(destination->path, F_OK) == 0 &&
                !(is_unfinished(destination->path) && access(old, F_OK) == 0);
    if (keep && rename(destination->path, old) != 0)
        return refusal(old);
    if (rename(destination->temporary, destination->path) != 0)
        return refusal(destination->path);
    free(destination->temporary);
    destination->temporary = NULL;
    return NULL;
}

void mp_destination_deinit(struct mp_destination *destination)
{
    if (destination->temporary && destination->fd >= 0)
        unlink(destination->temporary);
    mp_close(&destination->fd);
    free(destination->temporary);
    free(destination->path);
}
