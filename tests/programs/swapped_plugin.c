/* Built twice, with and without SECOND. The two have the same code, from different lines. */
#include "shapes.h"

#include <stdlib.h>

void plugin_run(void);

void plugin_run(void)
{
#ifdef SECOND
    long *block = malloc(8); // line: second
#else
    long *block = malloc(8); // line: first
#endif
    HIDE(block);
    BUSY(0.15, BUMP(*block));
    free(block);
}
