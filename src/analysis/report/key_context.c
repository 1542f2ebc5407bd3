#include "analysis/report/key_context.h"

#include "base/clock.h"

struct named_value {
    uint64_t key, value;
    uint32_t number; /* plus one */
};

struct mp_error *mp_key_context_init(struct mp_key_context *context, struct mp_resolver *resolver,
                                     const char *parent, uint64_t time_slice)
{
    *context = (struct mp_key_context){.texts = MP_TABLE(struct named_value, 2),
                                       .numbers = MP_TABLE(uint64_t, 1),
                                       .time_slice = time_slice ? time_slice : 100 * MP_MS};
    if (regcomp(&context->parent, parent ? parent : "^sys_|^do_page_fault",
                REG_EXTENDED | REG_NOSUB) != 0)
        return mp_error(MP_ERROR_USAGE,
                        "--parent takes an extended regular expression, and '%s' is none.", parent);
    context->resolver = resolver;
    return NULL;
}

void mp_key_context_deinit(struct mp_key_context *context)
{
    mp_table_deinit(&context->texts);
    mp_table_deinit(&context->data);
    mp_table_deinit(&context->numbers);
    mp_table_deinit(&context->formats);
    mp_table_deinit(&context->blocks);
    mp_arena_deinit(&context->arena);
    mp_vec_deinit(&context->scratch);
    if (context->resolver)
        regfree(&context->parent);
}

static uint32_t number_of(struct mp_key_context *context, const struct mp_key *key, uint64_t value)
{
    struct named_value *named = mp_table_get(&context->texts, MP_KEY((uintptr_t)key, value));
    if (!named->number) {
        uint64_t text = (uintptr_t)key->name_value(context->resolver, value);
        named->number =
            (uint32_t)mp_table_index(&context->numbers, mp_table_get(&context->numbers, &text)) + 1;
    }
    return named->number - 1;
}

uint64_t mp_key_value(struct mp_key_context *context, const struct mp_key *key)
{
    uint64_t value = key->value(context, context->step);
    if (!key->name_value)
        return value;
    struct mp_named *recent = &context->recent[(value + (uintptr_t)key) * 0x9e3779b97f4a7c15 >> 56];
    if (recent->key != key || recent->value != value)
        *recent = (struct mp_named){key, value, number_of(context, key, value)};
    return recent->number;
}

const char *mp_key_value_text(const struct mp_key_context *context, uint32_t number)
{
    return *(const char **)mp_table_at(&context->numbers, number);
}

void mp_key_print(const struct mp_key *key, struct mp_resolver *resolver, uint64_t value,
                  struct mp_key_text *out)
{
    out->text = key->print_value ? out->buffer : (const char *)(uintptr_t)value;
    if (key->print_value)
        key->print_value(resolver, value, out);
}
