/* Code addresses, and their names. Each is looked up once, and only when it is asked for. */
#pragma once

#include "code/insn.h"
#include "profile/profile.h"
#include "symbols/dwarf/scopes.h"

struct mp_site {
    uint64_t owner,
        offset; /* the key: a file and an offset in it, else an address space and an address */
    struct mp_binary *binary; /* or NULL */
    const char *path;         /* of the mapping, or NULL */
    uint64_t ip;              /* in the first process seen there */
    uint32_t pid;
    bool in_c_library, in_runtime_library;
    bool symbol_known, frame_known, operand_variable_known;
    const struct mp_operand_variable *operand_variable;
    struct mp_symbol *symbol;
    const char *label, *dso;
    struct mp_frame frame, user_frame;
    uint64_t instructions, cycles; /* at a function's start: of its blocks between branches */
};

/* An index, which stays valid. The site itself moves when another is added. */
uint32_t mp_site_find(struct mp_profile *profile, struct mp_space *space, uint64_t ip);

static inline struct mp_site *mp_site_at(const struct mp_profile *profile, uint32_t index)
{
    return mp_table_at(&profile->sites, index);
}

/* Its address in its binary, if that can be opened. */
bool mp_site_address(const struct mp_site *site, uint64_t *address);
bool mp_site_decode(const struct mp_site *site, struct mp_insn *insn);

/* All texts are interned. These give NULL if unknown. */
struct mp_symbol *mp_site_symbol(struct mp_site *site);
const char *mp_site_function(struct mp_site *site);
const struct mp_frame *mp_site_frame(struct mp_site *site, bool users);
const char *mp_frame_text(struct mp_profile *profile, const struct mp_frame *frame);

/* These always have something to say. */
const char *mp_site_label(struct mp_profile *profile,
                          uint32_t index); /* the function, else the address */
const char *mp_site_dso(struct mp_profile *profile, struct mp_site *site);
const char *mp_map_name(struct mp_profile *profile, const char *path);

/* The global that covers a location, and the offset in it; else NULL. */
const char *mp_location_symbol(struct mp_profile *profile, uint64_t location, uint64_t *offset);

const char *mp_profile_text(struct mp_profile *profile, const char *format, ...) MP_PRINTF(2, 3);
