/* Never run: fake_run.py makes up recordings of it. -DEDITED moves every address and line. */
#include <stdlib.h>

#ifdef EDITED
#define SPARE 8
#line 500
int filler(int n)
{
    return n + 1;
}
#else
#define SPARE 0
#endif

struct pair {
    long left, right;
} __attribute__((aligned(64)));

struct pair before[1 + SPARE] = {{1}}, alpha = {1}, beta = {1}, quiet[2 + SPARE] = {{1}};

void first(long *word)
{
    *word = 1; /* <img src=x onerror=hacked=1></script> */
}

void second(long *word)
{
    *word = 2;
}

void both(long *one, long *other)
{
    *one = 1;
    __asm__ volatile("both_later:" ::: "memory");
    *other = 2;
}

void *make_pair(void)
{
    return malloc(sizeof(struct pair));
}

int main(void)
{
}
