/* Variables that OpenMP regions share, which compilers pass to a function of their own making. */
#include "shapes.h"

#include <stdlib.h>

struct accumulator {
    long count, value;
};

SCENE void regions(long i)
{
    struct accumulator accumulators[4] = {{0}}, total = {0};
    struct accumulator *spread = calloc(i + 2, sizeof(*spread));

#pragma omp parallel num_threads(1)
    {
        HIT(accumulators[i].value); // is: accumulators[*].value
        HIT(total.value);           // is: total.value
        HIT(spread[i].value);       // is: spread[*].value
    }
    linger();
    free(spread);
}

int main(void)
{
    long two = 2;

    HIDE(two);
    regions(two);
}
