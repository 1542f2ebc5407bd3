#include "record/build_id_cache.h"

#include "base/file.h"
#include "record/resolve/binaries.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
}

/* It copies, and makes no hard link, since some tools write a new binary into the old file. */
static bool store(char *path, const struct mp_binary *binary)
{
    MP_AUTOFREE char *temporary = mp_format("%s.XXXXXX", path);
    make_parents(path);
    MP_AUTO(mp_close) int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd >= 0 && mp_write_all(fd, binary->bytes, binary->size) && rename(temporary, path) == 0)
        return true;
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

static bool cache_binary(const char *cache, const struct mp_binary *binary)
{
    struct mp_build_id_text id = mp_build_id_text(&binary->id);
    bool vdso = binary->path[0] != '/';
    const char *name = vdso ? "vdso" : "elf";
    MP_AUTOFREE char *link = mp_format("%s/.build-id/%.2s/%s", cache, id.text, id.text + 2);
    MP_AUTOFREE char *known = mp_format("%s/%s", link, name);
    struct stat status;
    /* A stripped binary has the same build-id as the whole one, so keep the larger one. */
    if (stat(known, &status) == 0 && (size_t)status.st_size >= binary->size)
        return true;
    MP_AUTOFREE char *target = mp_format("../../%s/%s", binary->path + !vdso, id.text);
    MP_AUTOFREE char *copy = mp_format("%s/%s/%s/%s", cache, binary->path + !vdso, id.text, name);
    if (!store(copy, binary))
        return false;
    make_parents(link);
    unlink(link);
    return symlink(target, link) == 0 || errno == EEXIST;
}

bool mp_cache_used_binaries(const char *cache, const struct mp_machine *machine)
{
    mp_table_each (struct mp_binary_entry, entry, &machine->binaries) {
        const struct mp_binary *binary = entry->binary;
        if (binary->used && binary->bytes && !mp_is_hook(binary) && !cache_binary(cache, binary))
            return false;
    }
    return true;
}
