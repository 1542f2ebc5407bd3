/* Checks that remembered outlines are the decoder's own, at every offset of a file of x86 code. */
#include "code/outline_cache.h"
#include "base/memory.h"

int main(int argc, char **argv)
{
    enum { MOST = 1 << 20 };
    const struct mp_arch *arch = &mp_arch_x86_64;
    MP_AUTOFREE struct mp_outline_cache *cache = mp_zalloc(1, sizeof(*cache));
    MP_AUTOFREE uint8_t *code = mp_zalloc(MOST, 1);
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 2;
    const size_t size = fread(code, 1, MOST, file);
    fclose(file);
    size_t valid = 0;
    for (size_t at = 0; at < size; at++) {
        const struct mp_cursor bytes = mp_cursor(code + at, size - at, false);
        const uint64_t address = 0x7f0000000000 + at;
        struct mp_insn insn;
        struct mp_outline outline;
        if (!arch->decode(bytes, address, &insn))
            continue;
        if (!mp_skim(cache, arch, bytes, address, &outline) || outline.length != insn.length ||
            outline.flow != insn.flow || outline.target != insn.target) {
            printf("they differ at %#zx\n", at);
            return 1;
        }
        valid++;
    }
    printf("%zu\n", valid);
    return 0;
}
