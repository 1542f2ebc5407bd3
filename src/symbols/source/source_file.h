/* The source files that a binary names. Each is read once, and only if the binary is not older. */
#pragma once

#include "symbols/elf/binary.h"
#include "symbols/source/tokens.h"

enum mp_source_state { MP_SOURCE_MISSING, MP_SOURCE_NEWER, MP_SOURCE_READ };

struct mp_source_file {
    const char *path; /* without links if the file exists; interned */
    enum mp_source_state state;
    char *text; /* NULL unless it was read */
    size_t size;
    struct mp_tokens tokens; /* see mp_source_tokens() */
};

/* A line of a source file. The path is interned, and NULL if unknown. */
struct mp_source_line {
    const char *path;
    unsigned line;
};

/* The binary owns the result. */
struct mp_source_file *mp_source_file(struct mp_binary *binary, const char *path);
/* There are none if the file was not read. */
const struct mp_tokens *mp_source_tokens(struct mp_source_file *file);
/* Frees a binary's `sources`. */
void mp_source_files_deinit(struct mp_table *sources);

/* The offset at which the line around `offset` begins. */
static inline size_t mp_line_start(const char *text, size_t offset)
{
    const char *end = memrchr(text, '\n', offset);
    return end ? (size_t)(end + 1 - text) : 0;
}
