#include "record/resolve/binaries.h"

struct mp_binary *mp_mark_used(struct mp_machine *machine, struct mp_space *space, uint64_t address)
{
    struct mp_binary *binary =
        mp_space_image(space, mp_machine_map(machine, space, address), address).binary;
    if (binary)
        binary->used = true;
    return binary;
}

bool mp_is_hook(const struct mp_binary *binary)
{
    return binary && mp_is_heap_hook(binary->path);
}
