#include "symbols/dwarf/source_excerpt.h"

#include "base/file.h"

#include <dwarf.h>
#include <stdio.h>
#include <sys/stat.h>

enum { LARGEST_SOURCE = 16 << 20, LONGEST_LINE = 240, TAB = 4 };

/*
 * A binary may name any file as its source, and reports get shared, so only files with the
 * extension of a source file are read.
 */
static bool is_source(const char *path)
{
    static const char endings[] = ".c.h.cc.cpp.cxx.c++.hh.hpp.hxx.ipp.tcc.inc.inl.s.asm.rs.go.zig."
                                  "d.f.f90.f95.f03.f08.adb.ads.pas.swift.m.mm.cu.";
    const char *dot = strrchr(mp_basename(path), '.');
    MP_AUTOFREE char *ending = mp_format("%s.", dot ? dot : "none");
    return strcasestr(endings, ending);
}

/*
 * Whether the source changed after the binary was built. If the binary has been rebuilt, the file
 * that is open is the older copy in the build-id cache.
 */
static bool is_newer(const struct stat *source, struct mp_binary *binary)
{
    const char *opened = NULL;
    struct stat built;
    dwfl_module_info(binary->module, NULL, NULL, NULL, NULL, NULL, &opened, NULL);
    return opened && stat(opened, &built) == 0 &&
           (source->st_mtim.tv_sec != built.st_mtim.tv_sec
                ? source->st_mtim.tv_sec > built.st_mtim.tv_sec
                : source->st_mtim.tv_nsec > built.st_mtim.tv_nsec);
}

static const char *without_tabs(struct mp_arena *arena, const char *line)
{
    char text[LONGEST_LINE + TAB];
    size_t length = 0;
    for (; *line && *line != '\r' && *line != '\n' && length < LONGEST_LINE; line++) {
        do
            text[length++] = (char)(*line == '\t' ? ' ' : *line);
        while (*line == '\t' && length % TAB);
    }
    return mp_arena_text(arena, text, length);
}

struct mp_excerpt mp_excerpt_read(struct mp_arena *arena, struct mp_binary *binary,
                                  uint64_t address, const struct mp_frame *frame, unsigned margin)
{
    struct mp_excerpt excerpt = {frame->line > margin ? frame->line - margin : 1};
    struct mp_scopes scopes;
    Dwarf_Attribute attribute;
    const char *directory =
        frame->file[0] != '/' && mp_debug_scopes(binary, address, &scopes)
            ? dwarf_formstring(dwarf_attr(&scopes.unit, DW_AT_comp_dir, &attribute))
            : NULL;
    MP_AUTOFREE char *path = mp_format("%s/%s", directory ? directory : "", frame->file);
    MP_AUTOFREE char *target = realpath(path, NULL);
    int fd = target && is_source(target) ? mp_open_regular(target) : -1;
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file)
        return excerpt;
    struct stat status;
    bool readable = fstat(fd, &status) == 0 && status.st_size <= LARGEST_SOURCE;
    excerpt.stale = readable && is_newer(&status, binary);
    MP_AUTOFREE char *line = NULL;
    size_t capacity = 0;
    for (unsigned number = 1;
         readable && !excerpt.stale && number <= frame->line + margin &&
         excerpt.count < MP_EXCERPT_LINES && getline(&line, &capacity, file) >= 0;
         number++) {
        if (number >= excerpt.first)
            excerpt.lines[excerpt.count++] = without_tabs(arena, line);
    }
    fclose(file);
    return excerpt;
}
