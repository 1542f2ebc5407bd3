#include "base/words.h"

#include "base/file.h"

#include <strings.h>

bool mp_is_any(const char *text, const char *const *words)
{
    while (*words && strcmp(text, *words) != 0)
        words++;
    return *words;
}

bool mp_starts_with_any(const char *text, const char *const *words)
{
    while (*words && (**words != *text || !mp_starts_with(text, *words)))
        words++;
    return *words;
}

bool mp_contains_any(const char *text, const char *const *words)
{
    while (*words && !strstr(text, *words))
        words++;
    return *words;
}

bool mp_has_ending(const char *path, const char *endings)
{
    const char *ending = strrchr(mp_basename(path), '.');
    const size_t length = ending ? strlen(ending) : 0;
    for (const char *at = endings; ending && at && at[1]; at = strchr(at + 1, '.'))
        if (strncasecmp(at, ending, length) == 0 && at[length] == '.')
            return true;
    return false;
}

const char *mp_end_of_argument(const char *text)
{
    for (size_t depth = 0; *text && (depth || !strchr(",>", *text)); text++)
        depth += (size_t)(*text == '<') - (*text == '>');
    return text;
}
