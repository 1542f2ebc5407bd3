#include "perfdata/framing.h"

size_t mp_record_begin(mp_bytes *out, uint32_t type, uint16_t misc)
{
    mp_put(out, &(struct mp_record_header){type, misc, 0}, MP_RECORD_HEADER_SIZE);
    return out->count - MP_RECORD_HEADER_SIZE;
}

void mp_record_end(mp_bytes *out, size_t start)
{
    mp_put_zeros(out, -(out->count - start) % 8);
    uint16_t size = (uint16_t)(out->count - start);
    if (out->count - start > MP_RECORD_LIMIT)
        out->count = start; /* drop it: the size would wrap, and ruin the records after it */
    else
        memcpy(out->at + start + offsetof(struct mp_record_header, size), &size, sizeof(size));
}

void mp_put_padded(mp_bytes *out, const char *text)
{
    size_t length = strlen(text);
    mp_put(out, text, length);
    mp_put_zeros(out, 8 - length % 8);
}

const char *mp_take_text(struct mp_cursor *cursor)
{
    const char *text = (const char *)cursor->at;
    mp_take(cursor, (mp_left(cursor) ? strnlen(text, mp_left(cursor)) : 0) + 1);
    return cursor->failed ? NULL : text;
}
