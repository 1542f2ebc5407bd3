#include "symbols/source/source_file.h"

#include "base/file.h"

#include <limits.h>
#include <unistd.h>

enum { LARGEST_SOURCE = 16 << 20 };

struct entry {
    uint64_t path;
    struct mp_source_file *file;
};

/*
 * A binary may name any file as its source, and reports get shared, so only files with the
 * extension of a source file are read.
 */
static bool is_source(const char *path)
{
    return mp_language_of_file(path) ||
           mp_has_ending(path, ".s.asm.zig.d.f.f90.f95.f03.f08.adb.ads.pas.swift.m.mm.cu.");
}

/*
 * Whether the source changed after the binary was built. If the binary has been rebuilt, the file
 * that is open is the older copy in the build-id cache.
 */
static bool is_newer(const struct stat *source, const struct stat *built)
{
    return source->st_mtim.tv_sec != built->st_mtim.tv_sec
               ? source->st_mtim.tv_sec > built->st_mtim.tv_sec
               : source->st_mtim.tv_nsec > built->st_mtim.tv_nsec;
}

static void read_source(struct mp_binary *binary, struct mp_source_file *file)
{
    char target[PATH_MAX];
    struct stat status;
    if (!realpath(file->path, target) || !is_source(target))
        return;
    file->path = mp_intern(&binary->search->strings, target);
    if (stat(target, &status) != 0 || status.st_size > LARGEST_SOURCE)
        return;
    if (is_newer(&status, &binary->status)) {
        file->state = MP_SOURCE_NEWER;
        return;
    }
    file->size = (size_t)status.st_size;
    file->text = mp_zalloc(file->size + 1, 1);
    MP_AUTO(mp_close) int fd = mp_open_regular(target);
    if (fd >= 0 && read(fd, file->text, file->size) == status.st_size &&
        strlen(file->text) == file->size) {
        file->state = MP_SOURCE_READ;
    } else {
        free(file->text);
        file->text = NULL;
    }
}

struct mp_source_file *mp_source_file(struct mp_binary *binary, const char *path)
{
    path = mp_intern(&binary->search->strings, path);
    if (!binary->sources.key_words)
        binary->sources = MP_TABLE(struct entry, 1);
    struct entry *entry = mp_table_get(&binary->sources, MP_KEY((uintptr_t)path));
    if (!entry->file) {
        entry->file = mp_zalloc(1, sizeof(*entry->file));
        entry->file->path = path;
        read_source(binary, entry->file);
    }
    return entry->file;
}

const struct mp_tokens *mp_source_tokens(struct mp_source_file *file)
{
    const struct mp_language *language = mp_language_of_file(file->path);
    if (file->text && language && !file->tokens.text)
        file->tokens = mp_tokenise(file->text, language->id);
    return &file->tokens;
}

void mp_source_files_deinit(struct mp_table *sources)
{
    mp_table_each (struct entry, entry, sources) {
        if (!entry->file)
            continue;
        free(entry->file->text);
        mp_vec_deinit(&entry->file->tokens.list);
        free(entry->file);
    }
    mp_table_deinit(sources);
}
