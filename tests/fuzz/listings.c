/* One text, read both as a JIT compiler's map file and as the kernel's list of symbols. */
#include "fuzz.h"
#include "symbols/elf/binary.h"

static void look_up(struct mp_binary *binary)
{
    mp_vec_each (symbol, &binary->functions) {
        uint64_t address = symbol->start + symbol->size / 2;
        struct mp_symbol *found = mp_binary_function(binary, address);
        REQUIRE(!found || (found->start <= address && mp_symbol_name(binary, found)));
        mp_binary_object(binary, address);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    MP_AUTO(fuzz_file_destroy) struct fuzz_file file = fuzz_file_create(data, size);
    struct mp_search search = {0};
    struct mp_binary jit = {.path = file.path, .search = &search, .state = MP_BINARY_OPEN};
    struct mp_binary kernel = jit;
    kernel.kernel_text = 0xffffffff81000000;
    if (mp_binary_read_jit_map(&jit, file.path))
        look_up(&jit);
    if (mp_binary_read_kernel_list(&kernel, file.path))
        look_up(&kernel);
    mp_binary_deinit(&jit);
    mp_binary_deinit(&kernel);
    mp_strings_deinit(&search.strings);
    return 0;
}
