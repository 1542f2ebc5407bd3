// C++ for a C program to load: it allocates, and lets an exception pass through operator new.
#include "shapes.h"

#include <new>

extern "C" void plugin_run()
{
    long *block = new long(); // line: plugin
    unsigned long too_much = 1UL << 60;

    HIDE(block);
    HIDE(too_much);
    BUSY(0.1, BUMP(*block));
    linger();
    try {
        void *never = operator new(too_much);
        HIDE(never);
        _exit(1);
    } catch (const std::bad_alloc &) {
        delete block;
    }
}
