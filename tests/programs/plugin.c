/* A library for scenes.c to load. COUNTER names its global. */
#include "busy.h"

long COUNTER;

void plugin_run(void)
{
    BUSY(0.15, BUMP(COUNTER))
}
