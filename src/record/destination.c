#include "record/destination.h"

#include "base/file.h"
#include "perfdata/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static struct mp_error *refusal(const char *path)
{
    return mp_error(MP_ERROR_SYSTEM, "cannot write %s: %m. Choose another place with -o FILE.",
                    path);
}

static struct mp_error *in_use(const char *path)
{
    return mp_error(MP_ERROR_SYSTEM,
                    "another memprof is writing %s. Wait for it to end, or choose another file: "
                    "-o FILE, or -i FILE for a command that reports.",
                    path);
}

/* Fails only if another process has the lock, and not where the file system has no locks. */
static bool lock(int fd, int kind)
{
    return flock(fd, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

/* For another user's recording, which we may be able to rename but not to open. */
static bool is_listed_as_locked(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    MP_AUTOFREE char *locks = mp_read_text("/proc/locks");
    MP_AUTOFREE char *inode = mp_format(":%llu ", (unsigned long long)status.st_ino);
    for (char *rest = locks, *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, "FLOCK") && strstr(line, "WRITE") && strstr(line, inode))
            return true;
    return false;
}

static bool is_being_written(const char *path)
{
    MP_AUTO(mp_close) int fd = mp_open_regular(path);
    return fd >= 0 ? !lock(fd, LOCK_SH) : is_listed_as_locked(path);
}

static bool has_name(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

/*
 * Every writer of one path uses the same temporary name, and only the holder of a file's lock may
 * take that name from it. A file there that nobody has locked was left by a killed writer.
 */
static struct mp_error *create_temporary(struct mp_destination *destination)
{
    enum { ATTEMPTS = 8, FLAGS = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK };
    const char *temporary = destination->temporary;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        destination->fd = open(temporary, FLAGS | O_CREAT | O_EXCL, 0600);
        if (destination->fd < 0 && errno != EEXIST)
            return refusal(destination->name);
        if (destination->fd >= 0 && lock(destination->fd, LOCK_EX) &&
            has_name(destination->fd, temporary))
            return NULL;
        mp_close(&destination->fd);
        MP_AUTO(mp_close) int found = open(temporary, FLAGS);
        if (found < 0 && errno == ENOENT)
            continue;
        if (found >= 0 ? !lock(found, LOCK_EX) : is_listed_as_locked(temporary))
            break;
        if ((found < 0 || has_name(found, temporary)) && unlink(temporary) != 0 && errno != ENOENT)
            return refusal(temporary);
    }
    return in_use(destination->name);
}

/* A file keeps its lock when it is renamed, so a writer is found under one name or the other. */
static struct mp_error *create_file(struct mp_destination *destination, const char *path)
{
    char *target = realpath(path, NULL); /* write through a symbolic link, and keep it */
    destination->path = target ? target : mp_format("%s", path);
    destination->temporary = mp_format("%s.mp-new", destination->path);
    MP_TRY(create_temporary(destination));
    MP_AUTOFREE char *old = mp_format("%s.old", destination->path);
    return is_being_written(destination->path) ? in_use(path)
           : is_being_written(old)             ? in_use(old)
                                               : NULL;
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
        if (destination->fd >= 0 && S_ISFIFO(status.st_mode) && !lock(destination->fd, LOCK_EX))
            return in_use(path);
    } else {
        return create_file(destination, path);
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
