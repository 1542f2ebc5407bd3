/*
 * Applying sort keys. A key reduces a sample to one number, and can turn that number into text
 * later. The context holds what the keys of one report share.
 */
#pragma once

#include "analysis/latency/levels.h"

#include <regex.h>

struct mp_key_text {
    char buffer[48];
    const char *text; /* the buffer, or a longer text that the resolver owns */
};

/* What the keys of one report share. */
struct mp_key_context {
    struct mp_resolver *resolver;
    struct mp_table texts;   /* what a key made of a number, so that equal texts make one row */
    struct mp_table data;    /* the names of the data last seen */
    struct mp_table numbers; /* each of those texts, once */
    struct mp_named {
        const struct mp_key *key;
        uint64_t value;
        uint32_t number;
    } recent[256];
    struct mp_table formats, blocks; /* of tracepoints; of code between branches */
    struct mp_arena arena;
    mp_bytes scratch;
    regex_t parent;
    uint64_t time_slice;
    bool branches;                /* it looks at branches, not at samples */
    struct mp_branch next_branch; /* the one taken after the step's; zero if unknown */
    const struct mp_step *step;
    struct mp_inference inferred; /* of the step; for the caller to set, if a key `infers` */
    bool has_site;
    uint32_t site;
};

struct mp_key {
    const char *name, *meaning;
    uint64_t needs; /* any of these sample fields, and all of the rest */
    uint64_t (*value)(struct mp_key_context *context, const struct mp_step *step);
    /* Called once for each distinct value; samples are then grouped by the text. */
    const char *(*name_value)(struct mp_resolver *resolver, uint64_t value);
    /* Called for each printed row. With neither function, the value is an interned text. */
    void (*print_value)(struct mp_resolver *resolver, uint64_t value, struct mp_key_text *out);
    bool numeric; /* aligned to the right */
    bool summed;  /* printed times the samples of its row */
    enum {
        MP_INFERS_NOTHING,
        MP_INFERS_LEVEL,
        MP_INFERS_SNOOP
    } infers; /* on a recording of timer samples */
};

/* `parent` and `time_slice` are for those keys, and have defaults. */
struct mp_error *mp_key_context_init(struct mp_key_context *context, struct mp_resolver *resolver,
                                     const char *parent, uint64_t time_slice);
void mp_key_context_deinit(struct mp_key_context *context);

/* Call it for each sample, before asking for its values. */
static inline void mp_key_context_focus(struct mp_key_context *context, const struct mp_step *step)
{
    context->step = step;
    context->has_site = false;
}

/* For a key that names its values, a number for mp_key_value_text(). mp_key_print() takes that
 * text. */
uint64_t mp_key_value(struct mp_key_context *context, const struct mp_key *key);
const char *mp_key_value_text(const struct mp_key_context *context, uint32_t number);
void mp_key_print(const struct mp_key *key, struct mp_resolver *resolver, uint64_t value,
                  struct mp_key_text *out);
