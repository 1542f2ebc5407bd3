/* replaced SECONDS. -DSECOND makes a smaller program, with other names at the same addresses. */
#include "busy.h"

#include <stdlib.h>

#ifdef SECOND
#define NAME(word) second_##word
#else
#define NAME(word) first_##word
const char ballast[1 << 20] = {1};
#endif

long NAME(counter);

__attribute__((noinline)) void NAME(loop)(double seconds)
{
    BUSY(seconds, BUMP(NAME(counter)));
}

int main(int argc, char **argv)
{
    NAME(loop)(argc > 1 ? atof(argv[1]) : 0);
}
