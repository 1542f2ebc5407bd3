/* What the libFuzzer targets share. */
#pragma once

#include "base/file.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* libFuzzer reports a trap with its stack, even while standard error is closed. */
#define REQUIRE(condition) ((condition) ? (void)0 : __builtin_trap())

/* A regular file that lives in memory. */
struct fuzz_file {
    int fd;
    char path[32];
};

static inline struct fuzz_file fuzz_file_create(const void *bytes, size_t size)
{
    struct fuzz_file file = {memfd_create("fuzz", MFD_CLOEXEC)};
    REQUIRE(file.fd >= 0 && mp_write_all(file.fd, bytes, size));
    snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
    return file;
}

static inline void fuzz_file_destroy(struct fuzz_file *file)
{
    mp_close(&file->fd);
}

/* A copy that ends with a NUL. The caller frees it. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return memcpy(mp_zalloc(size + 1, 1), data, size);
}
