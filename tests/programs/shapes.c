/* Globals, heap blocks and stack data in C. */
#include "shapes.h"

#include <pthread.h>
#include <stdlib.h>

struct stats {
    long rx, tx;
};

struct conn {
    int fd;
    struct stats stats;
    long slots[4];
    pthread_spinlock_t lock;
};

struct queue {
    long head, tail;
    long items[];
};

struct conn server, workers[5];
long grid[3][4];
__thread struct stats mine;

struct {
    long before;
    union {
        int narrow;
        long wide;
    };
    union {
        long left, right;
    } either;
    struct {
        unsigned char ready : 1, done : 1, : 0, level : 8;
    } bits;
} mixed;

SCENE void globals(void)
{
    static struct stats calls;

    HIT(server.stats.tx);          // is: server.stats.tx
    HIT(workers[3].slots[2]);      // is: workers[3].slots[2]
    HIT(grid[2][1]);               // is: grid[2][1]
    HIT(mixed.wide);               // is: mixed.wide
    HIT(mixed.either.right);       // is: mixed.either
    HIT(*(char *)&mixed.bits);     // is: mixed.bits.{ready,done}
    HIT(((char *)&mixed.bits)[1]); // is: mixed.bits.level
    HIT(calls.tx);                 // is: calls.tx
    HIT(mine.tx);                  // is: mine.tx
}

enum event { ACCEPTED, DROPPED, CLOSED, EVENTS };
enum { LEFT, RIGHT };

long events[EVENTS], per_core[3][EVENTS + 1], sides[8], three[3];

SCENE void enumerators(long i)
{
    HIT(events[i]);      // is: events[CLOSED] | events[2]
    HIT(sides[RIGHT]);   // is: sides[RIGHT]
    HIT(three[1]);       // is: three[1]
    HIT(per_core[1][i]); // is: per_core[1][2]
}

/*
 * These know only the address. The allocation must tell the rest, or nothing. They differ,
 * so that they are not folded.
 */
SCENE void in_array(long *value)
{
    HIT(*value); // is: tallies[*].tx
}

SCENE void in_payload(long *value)
{
    BUSY(0.03, BUMP(*value)); // may be: *value
}

SCENE void allocated(size_t count)
{
    struct stats *tallies = calloc(count, sizeof(*tallies));
    struct stats *header = calloc(1, sizeof(*header) + 3 * sizeof(*header));

    in_array(&tallies[1].tx);
    in_payload((long *)(header + 1) + 3);
    linger();
    free(tallies);
    free(header);
}

SCENE void member(struct conn *conn)
{
    HIT(conn->stats.tx); // is: conn->stats.tx
}

SCENE void inner_array(struct conn *conn, long i)
{
    HIT(conn->slots[i]); // may be: conn->slots[2]
}

SCENE void element(struct stats *all, long i)
{
    HIT(all[i].tx); // is: all[*].tx
}

SCENE void flexible(struct queue *queue, long i)
{
    HIT(queue->items[i]); // is: queue->items[2]
    HIT(queue->items[4]); // is: queue->items[4]
}

SCENE void chained(struct conn **table, long i)
{
    HIT(table[i]->stats.rx); // may be: conn.stats.rx
}

SCENE void one_of_two(struct conn *conn, struct stats *stats, long which)
{
    long *counter = which ? &stats->tx : &conn->slots[1];

    HIT(*counter); // may be: *counter | stats->tx | stats.tx
}

struct derived {
    struct stats base;
    long errors, drops;
};

SCENE void downcast(struct stats *base)
{
    HIT(((struct derived *)base)->drops); // may be: derived.drops
}

SCENE void container_of(long *slots)
{
    HIT(((struct conn *)(slots - 3))->stats.tx); // may be: conn.stats.tx
}

SCENE void matrix(long (*rows)[4], long i, long j)
{
    HIT(rows[i][j]); // may be: rows[*][*] | rows[2][3]
}

SCENE void sweep(struct stats *all, long count)
{
#pragma GCC unroll 1
    for (long i = 0; i < count; i++)
        BUMP(all[i].tx); // is: all[*].tx
}

SCENE void previous(long i)
{
    long low[4] = {0}, middle[4] = {0}, high[4] = {0};

    __asm__ volatile("" : : "m"(low), "m"(middle), "m"(high));
    HIT(middle[i - 1]); // may be: middle[*]
}

SCENE void stack(long i)
{
    struct stats local = {0}, pairs[4] = {{0}};
    long counts[8] = {0};

    __asm__ volatile("" : : "m"(local), "m"(pairs), "m"(counts));
    HIT(local.tx);    // is: local.tx
    HIT(counts[i]);   // is: counts[*]
    HIT(pairs[i].tx); // may be: pairs[*].tx | pairs[2].tx
}

SCENE void stack_of_caller(struct stats *theirs, long i)
{
    HIT(theirs->tx);   // is: theirs->tx
    HIT(theirs[i].rx); // may be: theirs[*].rx
}

int main(void)
{
    struct conn *conn = calloc(1, sizeof(*conn)), **table = calloc(4, sizeof(*table));
    struct stats *all = calloc(8, sizeof(*all)), *one = calloc(1, sizeof(*one)), pairs[4] = {{0}};
    struct queue *queue = calloc(1, sizeof(*queue) + 8 * sizeof(long));
    long two = 2;

    HIDE(two);
    table[two] = conn;
    globals();
    enumerators(two);
    member(conn);
    inner_array(conn, two);
    element(all, two + 1);
    flexible(queue, two);
    chained(table, two);
    one_of_two(conn, one, two);
    downcast(calloc(1, sizeof(struct derived)));
    container_of(conn->slots);
    matrix(calloc(4, sizeof(long[4])), two, two + 1);
    BUSY(0.025, sweep(all, two + 6));
    previous(two);
    stack(two);
    stack_of_caller(pairs, two);
    allocated((size_t)two + 1);
}
