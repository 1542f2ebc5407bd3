/* Symbols that come as text: the kernel's own list, and the map files that JIT compilers write. */
#include "base/file.h"
#include "symbols/elf/binary.h"

#include <stdio.h>
#include <sys/utsname.h>

static void close_listing(void *listing)
{
    mp_let_go(listing);
    fclose(listing);
}

static FILE *open_listing(const char *path)
{
    int fd = mp_open_regular(path);
    if (fd < 0)
        return NULL;
    FILE *listing = fdopen(fd, "r");
    if (!listing) {
        mp_close(&fd);
        mp_out_of_memory();
    }
    mp_hold(listing, close_listing);
    return listing;
}

static const char *rest_of_line(struct mp_binary *binary, const char *text, const char *ends)
{
    text += strspn(text, " ");
    return mp_arena_text(&binary->search->strings.arena, text, strcspn(text, ends));
}

/*
 * Divides the symbols into functions and objects. The list gives no sizes, so each symbol ends
 * where the next begins. On entry, `size` is 1 for code and 0 for data.
 */
static void split_kernel_symbols(struct mp_binary *binary, mp_symbols *all)
{
    enum { LARGEST = 16 << 20 };
    mp_symbols_sort(all);
    for (size_t i = 0; i + 1 < all->count; i++) {
        struct mp_symbol symbol = all->at[i];
        bool code = symbol.size;
        symbol.size = MP_MIN(all->at[i + 1].start - symbol.start, LARGEST);
        mp_vec_push(code ? &binary->functions : &binary->objects, symbol);
        binary->extent.end = symbol.start + symbol.size;
    }
    binary->extent.start = binary->kernel_text;
}

/* Addresses change with each boot, so the list is used only if _text is where it was recorded. */
bool mp_binary_read_kernel_list(struct mp_binary *binary, const char *path)
{
    FILE *listing = open_listing(path);
    MP_AUTOVEC mp_symbols all = {0};
    bool same = false;
    for (char line[1024], *rest; listing && fgets(line, sizeof(line), listing);) {
        uint64_t address = strtoull(line, &rest, 16);
        if (strlen(rest) < 4 || address < binary->kernel_text)
            continue;
        const char *name = rest_of_line(binary, rest + 3, "\t\n");
        same |= address == binary->kernel_text && strcmp(name, "_text") == 0;
        mp_vec_push(&all, {address, strchr("tTwW", rest[1]) != NULL, name,
                           .rank = (uint8_t)strspn(name, "_")});
    }
    if (listing)
        close_listing(listing);
    if (same)
        split_kernel_symbols(binary, &all);
    return binary->symbols_read = same;
}

bool mp_binary_read_kallsyms(struct mp_binary *binary)
{
    struct utsname system;
    uname(&system);
    const char *release = binary->search->release;
    return release && strcmp(release, system.release) == 0 &&
           mp_binary_read_kernel_list(binary, "/proc/kallsyms");
}

bool mp_binary_read_jit_map(struct mp_binary *binary, const char *path)
{
    FILE *listing = open_listing(path);
    if (!listing)
        return false;
    for (char line[4096], *rest; fgets(line, sizeof(line), listing);) {
        uint64_t start = strtoull(line, &rest, 16), size = strtoull(rest, &rest, 16);
        const char *name = rest_of_line(binary, rest, "\r\n");
        if (size && *name)
            mp_vec_push(&binary->functions,
                        {start, size, name, mp_intern(&binary->search->strings, name)});
    }
    close_listing(listing);
    mp_symbols_sort(&binary->functions);
    return binary->symbols_read = true;
}
