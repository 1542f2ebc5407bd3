#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

struct mp_error *mp_error(enum mp_error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    struct mp_error *error = mp_zalloc(1, sizeof(*error) + size);
    error->code = code;
    va_start(arguments, format);
    vsnprintf(error->message, size, format, arguments);
    va_end(arguments);
    return error;
}

struct mp_error *mp_error_first(struct mp_error *earlier, struct mp_error *later)
{
    if (!earlier)
        return later;
    free(later);
    return earlier;
}
