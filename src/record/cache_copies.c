#include "record/cache_copies.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/vec.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

struct copy {
    const char *id;
    char *path, *folder;
    uint64_t size, used_at;
};

char *mp_cache_link(const char *id)
{
    return mp_format(".build-id/%.2s/%s", id, id + strnlen(id, 2));
}

static char *tag_of(const char *id)
{
    return mp_format(MP_CACHE_TAGS "/%s", id);
}

/* Without the inode and the nanoseconds, it still fits a cache that was restored from an archive.
 */
static char *describe(const char *path, const struct stat *status)
{
    return mp_format("%lld %lld %s", (long long)status->st_size, (long long)status->st_mtime, path);
}

/* In nanoseconds since the epoch. */
static uint64_t date(struct timespec time)
{
    return (uint64_t)time.tv_sec * MP_SECOND + (uint64_t)time.tv_nsec;
}

static void list_names(int cache, const char *folder, struct mp_arena *arena, mp_texts *names)
{
    int fd = openat(cache, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        mp_close(&fd);
        return;
    }
    for (struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            mp_vec_push(names, mp_arena_format(arena, "%s", entry->d_name));
    closedir(listing);
}

/*
 * Finds the copy that a tag names, if it is still ours alone. When perf records a binary that is
 * in the cache already, it keeps the file, and puts others such as `probes` beside it.
 */
static bool find_own(int cache, const char *id, struct mp_arena *arena, struct copy *copy)
{
    MP_AUTOFREE char *tag = tag_of(id);
    char text[PATH_MAX] = "";
    struct stat tagged, file;
    if (readlinkat(cache, tag, text, sizeof(text) - 1) < 0 ||
        fstatat(cache, tag, &tagged, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    const char *time = strchr(text, ' '), *space = time ? strchr(time + 1, ' ') : NULL;
    const char *path = space ? space + 1 : "", *slash = strrchr(path, '/');
    if (!slash || *path == '/' || mp_starts_with(path, "../") || strstr(path, "/../") ||
        fstatat(cache, path, &file, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    MP_AUTOFREE char *found = describe(path, &file);
    /* A report that reads the copy uses it too. */
    *copy = (struct copy){id, mp_arena_format(arena, "%s", path),
                          mp_arena_text(arena, path, (size_t)(slash - path)),
                          (uint64_t)file.st_size, MP_MAX(date(tagged.st_mtim), date(file.st_atim))};
    MP_AUTOVEC mp_texts names = {0};
    list_names(cache, copy->folder, arena, &names);
    return strcmp(found, text) == 0 && file.st_nlink == 1 && names.count == 1;
}

/* perf points the link elsewhere when it records the same binary under another path. */
static bool leads_to(int cache, const char *link, const char *folder)
{
    struct stat one, other;
    return fstatat(cache, link, &one, 0) == 0 && fstatat(cache, folder, &other, 0) == 0 &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

bool mp_cache_owns(int cache, const char *id)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    MP_AUTOFREE char *link = mp_cache_link(id);
    struct copy copy;
    return find_own(cache, id, &arena, &copy) && leads_to(cache, link, copy.folder);
}

void mp_cache_touch(int cache, const char *id)
{
    MP_AUTOFREE char *tag = tag_of(id);
    utimensat(cache, tag, NULL, AT_SYMLINK_NOFOLLOW);
}

bool mp_cache_tag(int cache, const char *id, const char *path, const struct stat *status)
{
    MP_AUTOFREE char *tag = tag_of(id), *text = describe(path, status);
    unlinkat(cache, tag, 0);
    return symlinkat(text, cache, tag) == 0;
}

static void remove_with_empty_parents(int cache, char *path)
{
    int flags = 0;
    for (char *slash; unlinkat(cache, path, flags) == 0 && (slash = strrchr(path, '/'));) {
        *slash = '\0';
        flags = AT_REMOVEDIR;
    }
}

void mp_cache_remove(int cache, const char *id)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    MP_AUTOFREE char *tag = tag_of(id), *link = mp_cache_link(id);
    struct copy copy;
    if (find_own(cache, id, &arena, &copy)) {
        if (leads_to(cache, link, copy.folder))
            remove_with_empty_parents(cache, link);
        remove_with_empty_parents(cache, copy.path);
    }
    unlinkat(cache, tag, 0);
}

static int least_recent_first(const void *a, const void *b)
{
    return MP_COMPARE(((const struct copy *)a)->used_at, ((const struct copy *)b)->used_at);
}

static bool is_among(const char *id, const char *const *ids)
{
    while (*ids && strcmp(*ids, id) != 0)
        ids++;
    return *ids;
}

bool mp_cache_shrink(int cache, uint64_t room, const char *const *kept)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    MP_AUTOVEC mp_texts ids = {0};
    MP_AUTOVEC MP_VEC(struct copy) removable = {0};
    uint64_t total = 0, staying = 0;
    list_names(cache, MP_CACHE_TAGS, &arena, &ids);
    mp_vec_each (id, &ids) {
        struct copy copy;
        if (!find_own(cache, *id, &arena, &copy)) {
            mp_cache_remove(cache, *id);
            continue;
        }
        total += copy.size;
        if (is_among(*id, kept))
            staying += copy.size;
        else
            mp_vec_push(&removable, copy);
    }
    if (staying > room)
        return false;
    mp_vec_sort(&removable, least_recent_first);
    for (size_t i = 0; i < removable.count && total > room; i++) {
        mp_cache_remove(cache, removable.at[i].id);
        total -= removable.at[i].size;
    }
    return true;
}
