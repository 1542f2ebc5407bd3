/* Notices that a binary's file is cut or overwritten, before we open it or while it is mapped. */
#include "symbols/elf/binary.h"

#include "base/clock.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * MP_SECOND + (uint64_t)time.tv_nsec;
}

static bool same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/*
 * It goes by ctime, which `cp -p` cannot set back. That also moves with chmod or a new link, but
 * the kernel lets nobody write to a program that is running.
 */
bool mp_binary_mapped_earlier(const struct mp_binary *binary, const struct stat *file)
{
    /* In this order, a delay between the two clocks cannot make the file look newer. */
    uint64_t since_mapping = mp_now() - binary->mapped_at;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    /* A time in the future, as from a file server's clock, wraps around and counts as old. */
    uint64_t age = nanoseconds(now) - nanoseconds(file->st_ctim);
    if (!binary->mapped_at || binary->path[0] != '/' || since_mapping > INT64_MAX ||
        age >= since_mapping)
        return false;
    MP_AUTOFREE char *path = mp_format("/proc/%u/exe", binary->mapped_by);
    struct stat running;
    return stat(path, &running) != 0 || !same_inode(&running, file);
}

/* The build-id within the mapping, or NULL. */
static const void *find_witness(Elf *elf, const char *bytes, size_t size)
{
    const void *id;
    return dwelf_elf_gnu_build_id(elf, &id) >= MP_WITNESS_SIZE &&
                   (uintptr_t)id - (uintptr_t)bytes < size
               ? id
               : NULL;
}

void mp_binary_watch(struct mp_binary *binary, Elf *elf, int fd)
{
    mp_vec_each (known, &binary->watched)
        if (known->elf == elf)
            return;
    size_t size;
    const char *bytes = elf ? elf_rawfile(elf, &size) : NULL;
    /* What libdw has unpacked or read, and not mapped, is on the heap and cannot change. */
    if (bytes && size && (uintptr_t)bytes % (size_t)getpagesize() == 0 &&
        (fd < 0 || size == (size_t)binary->status.st_size))
        mp_vec_push(&binary->watched,
                    {elf, mp_file_watch_create(bytes, size, fd, find_witness(elf, bytes, size))});
}

static bool mappings_changed(const struct mp_binary *binary)
{
    mp_vec_each (file, &binary->watched)
        if (mp_file_changed(file->watch))
            return true;
    return false;
}

/* A file that has been replaced or removed keeps its contents for those who have it mapped. */
static bool was_written(const struct mp_binary *binary)
{
    const char *paths[] = {binary->path, binary->live_path};
    if (binary->module)
        dwfl_module_info(binary->module, NULL, NULL, NULL, NULL, NULL, &paths[0], NULL);
    struct stat now;
    for (size_t i = 0; i < MP_COUNT(paths); i++)
        if (paths[i] && stat(paths[i], &now) == 0 && same_inode(&now, &binary->status))
            return now.st_size != binary->status.st_size ||
                   nanoseconds(now.st_mtim) != nanoseconds(binary->status.st_mtim);
    return false;
}

bool mp_binary_is_intact(const struct mp_binary *binary)
{
    return binary->state == MP_BINARY_OPEN && !mappings_changed(binary) && !was_written(binary);
}

bool mp_binary_is_outdated(const struct mp_binary *binary)
{
    if (binary->state == MP_BINARY_UNOPENED) /* it has a status if it was open before */
        return binary->status.st_ino && was_written(binary);
    return binary->state == MP_BINARY_CHANGED ||
           (binary->state == MP_BINARY_OPEN && !mp_binary_is_intact(binary));
}

/* Without a build-id, only stat() shows a write that does not cut. Ask once in each clock tick. */
static bool is_due_for_stat(struct mp_binary *binary)
{
    if (binary->id.size != MP_CHECKSUM_SIZE)
        return false;
    struct timespec last = binary->checked_at;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &binary->checked_at);
    return nanoseconds(last) != nanoseconds(binary->checked_at);
}

bool mp_binary_verify(struct mp_binary *binary)
{
    if (!mappings_changed(binary) && !(is_due_for_stat(binary) && was_written(binary)))
        return true;
    /* Symbols and DIEs point into the files, so libdw keeps them until the binary is freed. */
    mp_vec_each (file, &binary->watched)
        mp_file_blank(file->watch);
    binary->state = MP_BINARY_CHANGED;
    binary->module = NULL;
    binary->elf = NULL;
    binary->bytes = NULL;
    return false;
}
