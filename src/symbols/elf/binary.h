/*
 * A file that some process mapped. It is opened when first needed, and only if it is still the
 * file that was recorded. Addresses here are the ELF file's own.
 */
#pragma once

#include "perfdata/record.h"

#include <elfutils/libdwfl.h>

enum mp_binary_state {
    MP_BINARY_UNOPENED,
    MP_BINARY_OPEN,
    MP_BINARY_MISSING,
    MP_BINARY_CHANGED, /* a file is there, and it is another one */
    MP_BINARY_NOT_ELF,
};

/* Where to look for binaries, and where their names live. */
struct mp_search {
    const char *symfs;   /* a directory that stands for the recorded machine's root, or NULL */
    const char *cache;   /* a build-id cache, or NULL */
    const char *vmlinux; /* or NULL */
    const char *release; /* of the recorded kernel, or NULL */
    struct mp_strings strings;
};

struct mp_symbol {
    uint64_t start, size;
    const char *raw_name, *name; /* the second is filled in by mp_symbol_name() */
    uint8_t rank;
};

struct mp_range {
    uint64_t start, end;
};

typedef MP_VEC(struct mp_symbol) mp_symbols;

struct mp_binary {
    const char *path;
    struct mp_build_id id; /* the one recorded, else the file's once it is open */
    struct mp_search *search;
    const char *live_path; /* a way to the file through its process, or NULL */
    enum mp_binary_state state;
    bool wanted; /* a name was asked of it */

    Dwfl_Callbacks callbacks;
    char *debug_path;
    Dwfl *dwfl;
    Dwfl_Module *module;
    Elf *elf;
    const uint8_t *bytes;
    size_t size;
    MP_VEC(GElf_Phdr) segments; /* the loadable ones */
    struct mp_range extent;
    GElf_Phdr tls; /* p_memsz is 0 if there is none */

    bool symbols_read, frames_read;
    mp_symbols functions, objects, thread_locals;
    MP_VEC(struct mp_range) frames; /* the functions that .eh_frame knows */
    struct mp_debug *debug;
    struct mp_table globals; /* those of the units read so far */

    /* For the kernel: where its code began in the recording, and what to add to get the file's
     * addresses. */
    uint64_t kernel_text, kernel_shift;
    bool used; /* for the recorder to set */
};

/* A file without a build-id is known by a checksum, which has this size and no build-id has. */
enum { MP_CHECKSUM_SIZE = 5 };

bool mp_binary_open(struct mp_binary *binary);
void mp_binary_deinit(struct mp_binary *binary);

/* The address of the code at this offset in the file. */
bool mp_binary_code_address(struct mp_binary *binary, uint64_t offset, uint64_t *address);
/* The file's bytes from an address to the end of its segment; none if there is no such address. */
struct mp_cursor mp_binary_bytes(struct mp_binary *binary, uint64_t address);

/* The symbol that covers an address, or NULL. */
struct mp_symbol *mp_binary_function(struct mp_binary *binary, uint64_t address);
struct mp_symbol *mp_binary_object(struct mp_binary *binary, uint64_t address);
struct mp_symbol *mp_binary_thread_local(struct mp_binary *binary, uint64_t offset);
void mp_binary_read_symbols(struct mp_binary *binary);
void mp_symbols_sort(mp_symbols *symbols);

/* Fill an unopened binary from a list of symbols. */
bool mp_binary_read_kallsyms(struct mp_binary *binary);
bool mp_binary_read_kernel_list(struct mp_binary *binary, const char *path);
bool mp_binary_read_jit_map(struct mp_binary *binary, const char *path);

/* The C library; that, or another library that only ever works on its caller's behalf. NULL is
 * neither. */
bool mp_is_c_library(const char *path);
bool mp_is_runtime_library(const char *path);
/* The functions that arm64 compilers call for an atomic operation. `name` may be NULL. */
bool mp_is_outline_atomic(const char *name);

/* Demangled and interned. */
const char *mp_symbol_name(struct mp_binary *binary, struct mp_symbol *symbol);
const char *mp_demangle(struct mp_strings *strings, const char *name);

/* The bounds of the function around an address, also in a stripped file. */
bool mp_binary_function_bounds(struct mp_binary *binary, uint64_t address, struct mp_range *bounds);

struct mp_build_id_text {
    char text[2 * MP_BUILD_ID_LIMIT + 1];
};

struct mp_build_id_text mp_build_id_text(const struct mp_build_id *id);
