/* Does nothing but allocate, so that much of its time is the heap hook's. */
#include "shapes.h"

#include <stdlib.h>

int main(void)
{
    BUSY(0.1, void *block = malloc(24); HIDE(block); free(block));
}
