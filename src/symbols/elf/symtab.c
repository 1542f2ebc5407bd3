/* A binary's symbols, by address. */
#include "symbols/elf/binary.h"

#include <demangle.h>

/* Among aliases: one with a size, then a global one, then the one with the plainest name. */
static uint8_t rank_of(const GElf_Sym *symbol, const char *name)
{
    unsigned binding = GELF_ST_BIND(symbol->st_info);
    size_t underscores = strspn(name, "_");
    return (uint8_t)((symbol->st_size ? 0 : 128) + (binding == STB_LOCAL ? 64 : 0) +
                     MP_MIN(underscores, 7) * 2 + (binding == STB_WEAK));
}

static int by_address(const void *left, const void *right)
{
    const struct mp_symbol *a = left, *b = right;
    if (a->start != b->start)
        return MP_COMPARE(a->start, b->start);
    return a->rank != b->rank ? a->rank - b->rank : strcmp(a->raw_name, b->raw_name);
}

void mp_symbols_sort(mp_symbols *symbols)
{
    mp_vec_sort(symbols, by_address);
    size_t kept = 0;
    mp_vec_each (symbol, symbols)
        if (!kept || symbols->at[kept - 1].start != symbol->start)
            symbols->at[kept++] = *symbol;
    symbols->count = kept;
}

void mp_binary_read_symbols(struct mp_binary *binary)
{
    binary->wanted = true;
    if (binary->symbols_read || !mp_binary_open(binary))
        return;
    binary->symbols_read = true;
    int count = dwfl_module_getsymtab(binary->module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        const char *name =
            dwfl_module_getsym_info(binary->module, i, &symbol, &address, &section, NULL, NULL);
        if (!name || !*name || section == SHN_UNDEF || section == SHN_ABS)
            continue;
        struct mp_symbol entry = {address, symbol.st_size, name, NULL, rank_of(&symbol, name)};
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_size)
            mp_vec_push(&binary->functions, entry);
        else if (type == STT_OBJECT && symbol.st_size)
            mp_vec_push(&binary->objects, entry);
        else if (type == STT_TLS && symbol.st_size)
            mp_vec_push(&binary->thread_locals, entry)->start = symbol.st_value;
    }
    mp_symbols_sort(&binary->functions);
    mp_symbols_sort(&binary->objects);
    mp_symbols_sort(&binary->thread_locals);
}

static struct mp_symbol *find(struct mp_binary *binary, const mp_symbols *symbols, uint64_t address)
{
    mp_binary_read_symbols(binary);
    size_t rank = mp_vec_rank(symbols, start, address);
    struct mp_symbol *symbol = rank ? &symbols->at[rank - 1] : NULL;
    return symbol && address - symbol->start < symbol->size ? symbol : NULL;
}

struct mp_symbol *mp_binary_function(struct mp_binary *binary, uint64_t address)
{
    return find(binary, &binary->functions, address);
}

struct mp_symbol *mp_binary_object(struct mp_binary *binary, uint64_t address)
{
    return find(binary, &binary->objects, address);
}

struct mp_symbol *mp_binary_thread_local(struct mp_binary *binary, uint64_t offset)
{
    return find(binary, &binary->thread_locals, offset);
}

const char *mp_demangle(struct mp_strings *strings, const char *name)
{
    /* glibc calls its own functions by such aliases. */
    if (strncmp(name, "__GI_", 5) == 0)
        name += 5;
    /* A symbol's version is no part of its name. */
    const char *bare = mp_intern_n(strings, name, *name ? 1 + strcspn(name + 1, "@") : 0);
    MP_AUTOFREE char *plain = cplus_demangle(bare, DMGL_AUTO);
    return plain ? mp_intern(strings, plain) : bare;
}

const char *mp_symbol_name(struct mp_binary *binary, struct mp_symbol *symbol)
{
    if (!symbol->name)
        symbol->name = mp_demangle(&binary->search->strings, symbol->raw_name);
    return symbol->name;
}
