#include "base/diagnostics.h"

/* A damaged file could otherwise cause a warning for each of its records. */
enum { MAX_WARNINGS = 64, LONGEST_WARNING = 1024 };

void mp_warn(struct mp_diagnostics *diagnostics, const char *format, ...)
{
    char text[LONGEST_WARNING];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (diagnostics->warnings.count == MAX_WARNINGS)
        return;
    mp_vec_each (earlier, &diagnostics->warnings)
        if (strcmp(*earlier, text) == 0)
            return;
    mp_vec_push(&diagnostics->warnings, mp_arena_text(&diagnostics->arena, text, strlen(text)));
}

void mp_diagnostics_merge(struct mp_diagnostics *diagnostics, const struct mp_diagnostics *other)
{
    mp_vec_each (warning, &other->warnings)
        mp_warn(diagnostics, "%s", *warning);
}

void mp_diagnostics_deinit(struct mp_diagnostics *diagnostics)
{
    mp_vec_deinit(&diagnostics->warnings);
    mp_arena_deinit(&diagnostics->arena);
}
