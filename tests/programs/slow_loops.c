/* slow_loops MODE [fixed]: one loop with a known fault, or with none, for 0.3 s of CPU time. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define LOOP __attribute__((noinline))

enum { BYTES = 128 << 20, HUGE_PAGE = 2 << 20, NODES = 1 << 19, LOOKUPS = 1 << 17, AHEAD = 16 };

struct order {
    long id;
    int quantity, price;
    char notes[176];
};

struct node {
    struct node *next;
    long value;
};

enum { ROWS = 32000 };

static bool fixed;
static void *memory;
static struct node *head;
static uint64_t state = 1;

static inline __attribute__((always_inline)) uint64_t mix(uint64_t x)
{
    x *= 0x9e3779b97f4a7c15;
    return (x ^ x >> 31) * 0xbf58476d1ce4e5b9;
}

LOOP long sum_orders(const struct order *orders, size_t count)
{
    long sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += orders[i].quantity ^ orders[i].price; // line: orders
    return sum;
}

LOOP long sum_columns(const int *cells, size_t rows, size_t columns, size_t stride)
{
    long sum = 0;
    for (size_t column = 0; column < columns; column++) // line: outer
        for (size_t row = 0; row < rows; row++)         // line: inner
            sum += cells[row * stride + column];
    return sum;
}

#define FOUR(k)                                                                                    \
    (in[(k)*gap + i] ^ in[((k) + 1) * gap + i] ^ in[((k) + 2) * gap + i] ^ in[((k) + 3) * gap + i])

LOOP long mix_channels(const int *in, size_t gap)
{
    long sum = 0;
    for (size_t i = 0; i < 1024; i++)
        sum += FOUR(0) ^ FOUR(4) ^ FOUR(8) ^ FOUR(12) ^ FOUR(16) ^ FOUR(20);
    return sum;
}

/* On x86-64 the load overwrites the register of its row, so its samples have no address. */
LOOP long sum_rows(int *const *rows, size_t count, size_t columns)
{
    long sum = 0;
    for (size_t column = 0; column < columns; column++)
        for (size_t row = 0; row < count; row++)
            sum += rows[row][column];
    return sum;
}

LOOP long sum_list(const struct node *node)
{
    long sum = 0;
    for (; node; node = node->next)
        sum += node->value;
    return sum;
}

LOOP long follow_table(const uint64_t *table)
{
    uint64_t key = state;
    for (int i = 0; i < LOOKUPS; i++)
        key = mix(key + table[key >> 40]);
    return (long)(state = key);
}

LOOP uint64_t digest(uint64_t value)
{
    for (int i = 0; i < 12; i++)
        value = mix(value);
    return value;
}

static inline __attribute__((always_inline)) long look_up(const uint64_t *table, bool prefetches)
{
    uint64_t sum = 0, first = state += LOOKUPS;
    for (uint64_t key = first; key < first + LOOKUPS; key++) {
        if (prefetches)
            __builtin_prefetch(&table[mix(key + AHEAD) >> 40]);
        sum += digest(table[mix(key) >> 40]);
    }
    return (long)sum;
}

LOOP long look_up_in_turn(const uint64_t *table)
{
    return look_up(table, false);
}

LOOP long look_up_ahead(const uint64_t *table)
{
    return look_up(table, true);
}

static void make_list(void)
{
    struct node **nodes = memory;
    for (size_t i = 0; i < NODES; i++) {
        const size_t other = mix(i) % (i + 1);
        nodes[i] = nodes[other];
        nodes[other] = calloc(4, sizeof(struct node));
    }
    for (size_t i = 0; i < NODES; i++) {
        nodes[i]->next = head;
        head = nodes[i];
    }
}

static long run(const char *mode)
{
    if (strcmp(mode, "orders") == 0)
        return sum_orders(memory, BYTES / sizeof(struct order));
    if (strcmp(mode, "columns") == 0)
        return sum_columns(memory, 8000, 4000, 4100);
    if (strcmp(mode, "conflict") == 0 || strcmp(mode, "channels") == 0) {
        long sum = 0;
        for (int i = 0; i < 100; i++) {
            sum += mode[1] == 'o' ? sum_columns(memory, 200, 200, fixed ? 1040 : 1024)
                                  : mix_channels(memory, fixed ? 1040 : 1024);
            __asm__ volatile("" ::: "memory");
        }
        return sum;
    }
    if (strcmp(mode, "rows") == 0) {
        static int *rows[ROWS];
        for (size_t i = 0; i < ROWS; i++)
            rows[i] = (int *)memory + i * 1000;
        return sum_rows(rows, ROWS, 1000);
    }
    if (strcmp(mode, "list") == 0)
        return sum_list(head);
    if (strcmp(mode, "table") == 0)
        return follow_table(memory);
    return fixed ? look_up_ahead(memory) : look_up_in_turn(memory);
}

int main(int argc, char **argv)
{
    long sum = 0;
    fixed = argc > 2;
    memory = aligned_alloc(HUGE_PAGE, BYTES);
    if (argc < 2 || !memory)
        return 2;
    madvise(memory, BYTES,
            fixed && strcmp(argv[1], "table") == 0 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    memset(memory, 1, strstr("conflict channels list", argv[1]) ? HUGE_PAGE : BYTES);
    if (strcmp(argv[1], "list") == 0)
        make_list();
    for (const clock_t end = clock() + CLOCKS_PER_SEC * 3 / 10; clock() < end;) {
        sum += run(argv[1]);
        __asm__ volatile("" ::: "memory");
    }
    printf("%ld\n", sum);
}
