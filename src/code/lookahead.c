#include "code/lookahead.h"

#include "code/paths.h"

void mp_look_ahead(const struct mp_arch *arch, const struct mp_stop *stop, struct mp_foreseen *out)
{
    struct mp_accesses_ahead stores;
    mp_follow_paths(arch, stop, MP_FIND_STORES, &stores);
    out->count = 0;
    mp_array_each (store, stores.at, stores.count) {
        bool wanted = out->count < MP_MAX_FORESEEN;
        for (size_t i = 0; i < out->count; i++)
            wanted &= out->at[i].address / 64 != store->address / 64;
        if (wanted) {
            out->at[out->count].ip = store->ip;
            out->at[out->count++].address = store->address;
        }
    }
}
