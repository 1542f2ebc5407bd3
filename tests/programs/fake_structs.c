/* Never run: made-up recordings of it touch its structs. */
#include <stdlib.h>

struct body {
    char alive;
    double history[14];
    float mass;
    char name[60];
    float charge;
};

typedef struct {
    long produced;
    char cold[40];
    long consumed;
    int ready : 1, done : 3;
} __attribute__((aligned(64))) queue_t;

struct slot {
    long count;
    char padding[56];
} __attribute__((aligned(64)));

struct spread {
    long key;
    char text[120];
    long value;
} __attribute__((aligned(64)));

struct ring {
    long head;
    char gap[56];
    long mask;
    char second_gap[56];
    long tail;
} __attribute__((aligned(64)));

union either {
    long number;
    char bytes[8];
};

struct unused {
    char flag;
    long wide;
};

struct body bodies[24] __attribute__((aligned(64))) = {{1}};
struct slot slots[2] = {{1}};
struct spread spread = {1};
struct ring ring = {1};
queue_t queue = {1};
union either either = {1};
struct unused unused = {1};

void first(long *word)
{
    *word = 1;
}

void second(long *word)
{
    *word = 2;
}

int reader(const int *word)
{
    return *word;
}

void *make_pair(void)
{
    return malloc(128);
}

int main(void)
{
}
