#include "record/resolve/binaries.h"

#include "base/file.h"
#include "heaphook/ledger.h"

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
    return binary && mp_starts_with(mp_basename(binary->path), MP_HOOK_NAME);
}
