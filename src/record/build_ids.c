#include "record/build_ids.h"

struct path_entry {
    uint64_t path; /* the address of the interned text */
    const struct mp_binary *binary;
};

void mp_build_ids_init(struct mp_build_ids *ids)
{
    ids->paths = MP_TABLE(struct path_entry, 1);
}

void mp_build_ids_deinit(struct mp_build_ids *ids)
{
    mp_table_deinit(&ids->paths);
}

void mp_build_ids_write(struct mp_build_ids *ids, const struct mp_binary *binary, mp_bytes *out)
{
    struct path_entry *last = mp_table_get(&ids->paths, MP_KEY((uintptr_t)binary->path));
    if (last->binary == binary)
        return;
    last->binary = binary;
    if (binary->id.size == MP_CHECKSUM_SIZE)
        mp_checksum_write(out, binary->path, &binary->id);
    else
        mp_build_id_write(out, MP_TYPE_BUILD_ID, binary->path, &binary->id);
}

void mp_build_ids_add_to_header(const struct mp_build_ids *ids, struct mp_header *header)
{
    mp_table_each (struct path_entry, last, &ids->paths)
        if (last->binary->id.size != MP_CHECKSUM_SIZE)
            mp_vec_push(&header->build_ids, {last->binary->path, last->binary->id});
}
