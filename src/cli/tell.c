#include "cli/tell.h"

#include "output/names.h"

void mp_tell(const char *format, ...)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    fprintf(stderr, "memprof: %s\n", mp_clean(&arena, text));
}
