#include "base/memory.h"

#undef free /* this file calls the real one */

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FIRST_ARENA_BLOCK = 1000, ARENA_BLOCK = 64 << 10, LARGE = 4 << 20, HEADROOM = 2 << 20 };

struct mp_arena_block {
    struct mp_arena_block *next;
    size_t size;
    uint64_t bytes[];
};

void mp_free(void *block)
{
    mp_guard_remove_block(block);
    free(block);
}

void mp_require_memory(size_t size)
{
    if (!mp_guard_current())
        return;
    void *volatile room = malloc(size);
    if (!room)
        mp_out_of_memory();
    free(room);
}

void mp_before_foreign_call(void)
{
    mp_require_memory(HEADROOM);
    errno = 0;
}

void mp_after_foreign_call(bool failed)
{
    if (failed && errno == ENOMEM && mp_guard_current())
        mp_out_of_memory();
}

static void *checked(void *block)
{
    if (!block)
        mp_out_of_memory();
    mp_guard_add_block(block);
    return block;
}

/* Large tables are read at random, and on small pages most of that time goes to the TLB. */
static void *on_huge_pages(void *block, size_t size)
{
    if (size >= LARGE) {
        size_t before = (uintptr_t)block % (size_t)getpagesize();
        madvise((char *)block - before, before + malloc_usable_size(block), MADV_HUGEPAGE);
    }
    return block;
}

void *mp_zalloc(size_t count, size_t size)
{
    return on_huge_pages(checked(calloc(count ? count : 1, size)), count * size);
}

void *mp_resize(void *block, size_t count, size_t size)
{
    mp_guard_remove_block(block);
    void *resized = reallocarray(block, count ? count : 1, size);
    if (!resized)
        mp_guard_add_block(block);
    return on_huge_pages(checked(resized), count * size);
}

char *mp_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

FILE *mp_open_text(char **text, size_t *size)
{
    FILE *stream = open_memstream(text, size);
    if (!stream)
        mp_out_of_memory();
    return stream;
}

void mp_free_at(void *pointer)
{
    mp_free(*(void **)pointer);
}

void mp_close(int *fd)
{
    mp_let_go(fd);
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void release_descriptor(void *fd)
{
    mp_close(fd);
}

void mp_hold_descriptor(int *fd)
{
    mp_hold(fd, release_descriptor);
}

void *mp_arena_alloc(struct mp_arena *arena, size_t size)
{
    size = (size + 8) & ~(size_t)7;
    if (size > arena->left) {
        /*
         * Start small: most arenas hold a few short texts, and clearing a large block would be
         * their main cost.
         */
        size_t usual =
            arena->blocks ? MP_MIN(4 * arena->blocks->size, ARENA_BLOCK) : FIRST_ARENA_BLOCK;
        size_t room = MP_MAX(size, usual);
        struct mp_arena_block *block = mp_zalloc(1, sizeof(*block) + room);
        block->next = arena->blocks;
        block->size = room;
        *arena = (struct mp_arena){block, (char *)block->bytes, room};
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

char *mp_arena_text(struct mp_arena *arena, const char *text, size_t length)
{
    return memcpy(mp_arena_alloc(arena, length + 1), text, length);
}

char *mp_arena_vformat(struct mp_arena *arena, const char *format, va_list arguments)
{
    char usual[256];
    va_list again;
    va_copy(again, arguments);
    size_t length = (size_t)vsnprintf(usual, sizeof(usual), format, arguments);
    char *text = mp_arena_alloc(arena, length + 1);
    if (length < sizeof(usual))
        memcpy(text, usual, length);
    else
        vsnprintf(text, length + 1, format, again);
    va_end(again);
    return text;
}

char *mp_arena_format(struct mp_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = mp_arena_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

void mp_arena_deinit(struct mp_arena *arena)
{
    while (arena->blocks) {
        struct mp_arena_block *next = arena->blocks->next;
        mp_free(arena->blocks);
        arena->blocks = next;
    }
    *arena = (struct mp_arena){0};
}
