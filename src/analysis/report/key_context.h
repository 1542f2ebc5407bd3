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
    /* Maps a key's value to the number of its text, so that equal texts make one row. */
    struct mp_table texts;
    struct mp_table data;         /* a cache of data names */
    struct mp_table *shared_data; /* that of another context, to use in its place; or NULL */
    struct mp_table numbers;      /* the distinct texts; a text's number is its index */
    /* A small cache in front of `texts`. */
    struct mp_named {
        const struct mp_key *key;
        uint64_t value;
        uint32_t number;
    } recent[256];
    struct mp_table formats, blocks; /* caches of tracepoint formats and of code between branches */
    struct mp_arena arena;
    mp_bytes scratch;
    regex_t parent;
    uint64_t time_slice;
    bool branches;                /* the keys apply to branches, not to samples */
    struct mp_branch next_branch; /* the branch taken after the step's; zero if unknown */
    const struct mp_step *step;
    /* The caller sets this for each step, if any key has `infers`. */
    struct mp_inference inferred;
    bool has_site;
    uint32_t site;
};

struct mp_key {
    const char *name, *meaning;
    uint64_t needs; /* what the recording must have, as for mp_recording_lacks() */
    uint64_t (*value)(struct mp_key_context *context, const struct mp_step *step);
    /* Called once for each distinct value; samples are then grouped by the text. */
    const char *(*name_value)(struct mp_resolver *resolver, uint64_t value);
    /* Called for each printed row. With neither function, the value is an interned text. */
    void (*print_value)(struct mp_resolver *resolver, uint64_t value, struct mp_key_text *out);
    bool numeric; /* aligned to the right */
    bool summed;  /* the printed value is multiplied by the row's samples */
    /* What the key infers if the recording is of timer samples. */
    enum { MP_INFERS_NOTHING, MP_INFERS_LEVEL, MP_INFERS_SNOOP } infers;
};

/*
 * `parent` and `time_slice` configure the keys "parent" and "time". NULL and 0 choose the defaults.
 * The resolver must outlive the context.
 */
struct mp_error *mp_key_context_init(struct mp_key_context *context, struct mp_resolver *resolver,
                                     const char *parent, uint64_t time_slice);
void mp_key_context_deinit(struct mp_key_context *context);

/* Call it for each sample, before asking for its values. */
static inline void mp_key_context_focus(struct mp_key_context *context, const struct mp_step *step)
{
    context->step = step;
    context->has_site = false;
}

/*
 * The key's value for the current sample. If the key has `name_value`, this is the number of a
 * text: get the text from mp_key_value_text(), and pass that to mp_key_print().
 */
uint64_t mp_key_value(struct mp_key_context *context, const struct mp_key *key);
const char *mp_key_value_text(const struct mp_key_context *context, uint32_t number);
void mp_key_print(const struct mp_key *key, struct mp_resolver *resolver, uint64_t value,
                  struct mp_key_text *out);
