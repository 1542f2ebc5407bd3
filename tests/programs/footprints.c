/*
 * Access patterns whose working set is known: footprints PATTERN MILLISECONDS BYTES [SMALL_BYTES]
 * Sizes are powers of two. The time is CPU time, so a busy machine gives as many samples.
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noipa))
enum { STEPS = 1 << 16, HOT_STEPS = 48, BLOCK_PASSES = 400 };

struct line {
    struct line *next;
    long padding[7];
};

static struct line *volatile sink;

/* One cycle through every line, in an order that no prefetcher follows. */
static struct line *link_lines(struct line *lines, size_t bytes)
{
    size_t count = bytes / sizeof(*lines);
    for (size_t i = 0; i < count; i++)
        lines[i].next = &lines[(i * 6364136223846793005U + 1442695040888963407U) & (count - 1)];
    return lines;
}

APART static struct line *chase(struct line *at, long steps)
{
    while (steps--)
        at = at->next;
    return at;
}

APART static struct line *chase_small(struct line *at, long steps)
{
    while (steps--)
        at = at->next;
    return at;
}

APART static void sweep(volatile struct line *lines, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(*lines); i++)
        lines[i].padding[0]++;
}

int main(int argc, char **argv)
{
    const char *pattern = argv[1];
    size_t bytes = strtoul(argv[3], NULL, 0), little = argc > 4 ? strtoul(argv[4], NULL, 0) : 64;
    struct line *array = aligned_alloc(4096, bytes + little);
    struct line *table = aligned_alloc(4096, little);
    struct line *big = link_lines(array, bytes);
    struct line *small = link_lines(strcmp(pattern, "mix") ? array + bytes / 64 : table, little);
    clock_t length = atol(argv[2]) * (CLOCKS_PER_SEC / 1000), end = clock() + length;
    size_t offset = 0;
    for (clock_t now; (now = clock()) < end;) {
        if (!strcmp(pattern, "chase")) {
            big = chase(big, STEPS);
        } else if (!strcmp(pattern, "mix") || !strcmp(pattern, "mix-in-one")) {
            for (int i = 0; i < STEPS / 16; i++) {
                big = chase(big, 1);
                /* Each chase waits for the other, so that neither hides behind it. */
                small = chase_small(small + ((size_t)big >> 63), HOT_STEPS);
                big += (size_t)small >> 63;
            }
        } else if (!strcmp(pattern, "phases")) {
            if (end - now > length / 2)
                small = chase_small(small, STEPS);
            else
                big = chase(big, STEPS);
        } else if (!strcmp(pattern, "blocks")) {
            for (int pass = 0; pass < BLOCK_PASSES; pass++)
                sweep(array + offset / 64, little);
            offset = (offset + little) % bytes;
        } else if (!strcmp(pattern, "stream")) {
            sweep(array, bytes);
            for (size_t done = bytes; done < 16 << 20; done += bytes)
                sweep(array, bytes);
        } else {
            return 2;
        }
    }
    sink = big;
    sink = small;
}
