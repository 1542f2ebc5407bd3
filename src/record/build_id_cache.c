#include "record/build_id_cache.h"

#include "base/clock.h"
#include "base/file.h"
#include "record/cache_copies.h"
#include "record/resolve/binaries.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIMIT_VARIABLE "MEMPROF_CACHE_SIZE"
#define DEFAULT_LIMIT "2G"
#define LOCK_FILE MP_CACHE_TAGS "/.lock"
/* Only the holder of the lock writes this, so it replaces what a killed recorder left. */
#define INCOMING MP_CACHE_TAGS "/.incoming"
/* The holder may be stopped, and we cannot be interrupted while we wait. */
#define LONGEST_WAIT (30 * MP_SECOND)

struct cache {
    const struct mp_record_options *options;
    int directory, lock;
    const char *limit_text;
    uint64_t limit; /* bytes */
    mp_texts used;  /* the build-ids of this recording, and then NULL */
    struct mp_arena arena;
};

static void cache_deinit(struct cache *cache)
{
    mp_close(&cache->lock);
    mp_close(&cache->directory);
    mp_vec_deinit(&cache->used);
    mp_arena_deinit(&cache->arena);
}

/* Takes 1000, 500M, 1.5 GB and 2GiB. The units are powers of 1024. */
static bool parse_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMGT", spaces[] = " \t\r\n";
    char *rest;
    double number = strtod(text, &rest);
    if (rest == text)
        return false;
    rest += strspn(rest, spaces);
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit) {
        number *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
        rest += toupper((unsigned char)rest[1]) == 'I' ? 2 : 1;
    }
    rest += toupper((unsigned char)*rest) == 'B';
    if (!(number >= 0 && number < 1e18) || rest[strspn(rest, spaces)])
        return false;
    *bytes = (uint64_t)number;
    return true;
}

static void make_parents(int directory, const char *path)
{
    MP_AUTOFREE char *parent = mp_format("%s", path);
    for (char *slash = parent; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdirat(directory, parent, 0755);
        *slash = '/';
    }
}

/* Creates the cache if need be. Recorders take turns to change it, and need no turn to look. */
static bool take_lock(struct cache *cache)
{
    if (cache->directory < 0) {
        make_parents(AT_FDCWD, mp_arena_format(&cache->arena, "%s/", cache->options->cache));
        cache->directory = open(cache->options->cache, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    if (cache->directory < 0 ||
        (mkdirat(cache->directory, MP_CACHE_TAGS, 0755) != 0 && errno != EEXIST))
        return false;
    cache->lock =
        openat(cache->directory, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (cache->lock < 0)
        return false;
    for (uint64_t end = mp_now() + LONGEST_WAIT;
         flock(cache->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
        if (mp_now() > end) {
            errno = EBUSY;
            return false;
        }
        mp_sleep_until(mp_now() + 2 * MP_MS);
    }
    return true;
}

/* Shares the file's blocks, where the file system can. The path may name another file by now. */
static bool clone_into(int fd, const struct mp_binary *binary)
{
    MP_AUTO(mp_close) int source = binary->path[0] == '/' ? mp_open_regular(binary->path) : -1;
    struct stat status;
    if (source < 0 || ioctl(fd, FICLONE, source) != 0 || fstat(fd, &status) != 0 ||
        (size_t)status.st_size != binary->size)
        return false;
    void *clone = mmap(NULL, binary->size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (clone == MAP_FAILED)
        return false;
    bool same = memcmp(clone, binary->bytes, binary->size) == 0;
    munmap(clone, binary->size);
    return same;
}

/*
 * It copies, and makes no hard link, since some tools write a new binary into the old file. The
 * copy keeps the time of the build, by which a report tells whether a source file has changed
 * since.
 */
static bool write_incoming(int directory, const struct mp_binary *binary, struct stat *status)
{
    unlinkat(directory, INCOMING, 0);
    MP_AUTO(mp_close)
    int fd = openat(directory, INCOMING, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 &&
           (clone_into(fd, binary) || (mp_write_all(fd, binary->bytes, binary->size) &&
                                       ftruncate(fd, (off_t)binary->size) == 0)) &&
           futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, binary->status.st_mtim}) ==
               0 &&
           fstat(fd, status) == 0;
}

static const char *file_name(const struct mp_binary *binary)
{
    return binary->path[0] == '/' ? "elf" : "vdso";
}

/* A stripped binary has the same build-id as the whole one, so a smaller copy is not enough. */
static bool is_cached(const struct cache *cache, const struct mp_binary *binary, const char *id)
{
    MP_AUTOFREE char *link = mp_cache_link(id), *path = mp_format("%s/%s", link, file_name(binary));
    struct stat status;
    return fstatat(cache->directory, path, &status, 0) == 0 &&
           (size_t)status.st_size >= binary->size;
}

static bool exists(const struct cache *cache, const char *path)
{
    return faccessat(cache->directory, path, F_OK, 0) == 0;
}

/* Gives the incoming file its place. A file that perf has put there is left, and is used. */
static bool publish(struct cache *cache, const struct mp_binary *binary, const char *id,
                    const struct stat *status)
{
    const int directory = cache->directory;
    MP_AUTOFREE char *link = mp_cache_link(id);
    MP_AUTOFREE char *folder = mp_format("%s/%s", binary->path + (binary->path[0] == '/'), id);
    MP_AUTOFREE char *path = mp_format("%s/%s", folder, file_name(binary));
    MP_AUTOFREE char *target = mp_format("../../%s", folder);
    mp_cache_remove(directory, id);
    make_parents(directory, path);
    if (!exists(cache, path) && !(mp_cache_tag(directory, id, path, status) &&
                                  renameat(directory, INCOMING, directory, path) == 0))
        return false;
    make_parents(directory, link);
    if (!exists(cache, link))
        unlinkat(directory, link, 0); /* it may be there, and lead nowhere */
    return symlinkat(target, directory, link) == 0 || errno == EEXIST;
}

/* Whether the build-id's link leads to a binary that we must not replace. */
static bool is_anothers(const struct cache *cache, const struct mp_binary *binary, const char *id)
{
    MP_AUTOFREE char *link = mp_cache_link(id), *path = mp_format("%s/%s", link, file_name(binary));
    return exists(cache, path) && !mp_cache_owns(cache->directory, id);
}

/* Gives false, with errno set, if the cache cannot be written. */
static bool add_binary(struct cache *cache, const struct mp_binary *binary, const char *id)
{
    const struct mp_record_options *options = cache->options;
    double mebibytes = (double)binary->size / (1 << 20);
    if (is_anothers(cache, binary, id)) {
        options->tell("%s is not kept in %s, which has a stripped copy that perf may need. To "
                      "replace that, run: perf buildid-cache --update %s",
                      binary->path, options->cache, binary->path);
        return true;
    }
    if (binary->size > cache->limit ||
        !mp_cache_shrink(cache->directory, cache->limit - binary->size, cache->used.at)) {
        options->tell("%s (%.1f MiB) is not kept in %s: it is over the limit of %s%s. "
                      "Its names will be lost when it is rebuilt. Raise " LIMIT_VARIABLE ".",
                      binary->path, mebibytes, options->cache, cache->limit_text,
                      binary->size > cache->limit ? "" : ", with this recording's other binaries");
        return true;
    }
    struct stat status;
    const bool written = write_incoming(cache->directory, binary, &status);
    int cause = errno;
    /* A file that changes during its copy is left out, and that is no failure. */
    const bool added =
        !mp_binary_is_intact(binary) || (written && publish(cache, binary, id, &status));
    cause = written ? errno : cause;
    unlinkat(cache->directory, INCOMING, 0);
    errno = cause;
    return added;
}

/* Another recorder may add the binary while we wait for the lock. */
static bool keep_binary(struct cache *cache, const struct mp_binary *binary, const char *id)
{
    if (is_cached(cache, binary, id))
        return true;
    if (cache->lock < 0 && !take_lock(cache))
        return false;
    return is_cached(cache, binary, id) || add_binary(cache, binary, id);
}

bool mp_cache_binaries(const struct mp_record_options *options, const mp_binary_list *candidates)
{
    const char *setting = getenv(LIMIT_VARIABLE);
    MP_AUTO(cache_deinit)
    struct cache cache = {.options = options,
                          .directory = open(options->cache, O_PATH | O_DIRECTORY | O_CLOEXEC),
                          .lock = -1,
                          .limit_text = setting && *setting ? setting : DEFAULT_LIMIT};
    if (!parse_size(cache.limit_text, &cache.limit)) {
        options->tell("no binaries are kept in %s: " LIMIT_VARIABLE
                      " takes a size such as 500M or 4G, not '%s'.",
                      options->cache, cache.limit_text);
        return false;
    }
    MP_AUTOVEC MP_VEC(const struct mp_binary *) binaries = {0};
    mp_vec_each (candidate, candidates) {
        const struct mp_binary *binary = *candidate;
        if (!binary->used || !binary->bytes || !binary->id.size || mp_is_hook(binary) ||
            !mp_binary_is_intact(binary))
            continue;
        const char *id = mp_arena_format(&cache.arena, "%s", mp_build_id_text(&binary->id).text);
        mp_vec_push(&binaries, binary);
        mp_vec_push(&cache.used, id);
        mp_cache_touch(cache.directory, id);
    }
    mp_vec_push(&cache.used, NULL);
    for (size_t i = 0; i < binaries.count; i++) {
        if (!keep_binary(&cache, binaries.at[i], cache.used.at[i])) {
            options->tell(
                "cannot keep the binaries in %s: %m. Names will be lost when they are rebuilt.",
                options->cache);
            return false;
        }
    }
    return true;
}
