/* Sorts symbols and demangles their names, whether they came from an ELF file or a text list. */
#include "symbols/elf/binary.h"

#include <ctype.h>
#include <demangle.h>
#include <errno.h>

static int by_address(const void *left, const void *right)
{
    const struct mp_symbol *a = left, *b = right;
    if (a->start != b->start)
        return MP_COMPARE(a->start, b->start);
    return a->rank != b->rank ? a->rank - b->rank : strcmp(a->raw_name, b->raw_name);
}

/*
 * Whether two symbols at one address are one function of the source. Compilers add suffixes, as in
 * ".localalias", and C++ has two symbols for a constructor or a destructor, as "C1" and "C2".
 */
static bool is_same_function(const char *one, const char *other)
{
    size_t same = 0;
    while (one[same] && one[same] == other[same])
        same++;
    if (strchr(".@", one[same]) && strchr(".@", other[same]))
        return one[same] != other[same]; /* else they are statics of two files */
    return same && strchr("CD", one[same - 1]) && isdigit((unsigned char)one[same]) &&
           other[same] && strcmp(one + same + 1, other + same + 1) == 0;
}

void mp_symbols_sort(mp_symbols *symbols)
{
    mp_vec_sort(symbols, by_address);
    size_t kept = 0;
    mp_vec_each (symbol, symbols) {
        struct mp_symbol *last = kept ? &symbols->at[kept - 1] : NULL;
        if (last && last->start == symbol->start)
            last->folded |= !is_same_function(last->raw_name, symbol->raw_name);
        else
            symbols->at[kept++] = *symbol;
    }
    symbols->count = kept;
}

const char *mp_demangle(struct mp_strings *strings, const char *name)
{
    /* glibc calls its own functions by such aliases. */
    if (strncmp(name, "__GI_", 5) == 0)
        name += 5;
    /* Drop the version, as in "memcpy@GLIBC_2.14". */
    const char *bare = mp_intern_n(strings, name, *name ? 1 + strcspn(name + 1, "@") : 0);
    errno = 0;
    MP_AUTOFREE char *plain = cplus_demangle(bare, DMGL_AUTO);
    mp_after_foreign_call(!plain);
    mp_guard_add_block(plain);
    return plain ? mp_intern(strings, plain) : bare;
}

const char *mp_symbol_name(struct mp_binary *binary, struct mp_symbol *symbol)
{
    if (!symbol->name) {
        const char *name = mp_demangle(&binary->search->strings, symbol->raw_name);
        symbol->name = mp_binary_verify(binary) ? name : "[unknown]";
    }
    return symbol->name;
}
