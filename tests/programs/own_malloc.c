/* An allocator that hands out a static array, and is built with a symbol version of its own. */
#include <stddef.h>

static _Alignas(16) char pool[1 << 20];
static size_t used;

void *malloc(size_t size);
void free(void *block);

void *malloc(size_t size)
{
    char *block = pool + used;

    used += (size + 15) & ~(size_t)15;
    return block;
}

void free(void *block)
{
    (void)block;
}
