/* Writes JSON as it goes, so that a million rows take no memory. A `key` is NULL in an array. */
#pragma once

#include "base/memory.h"

#include <stdio.h>

struct mp_json {
    FILE *out;
    unsigned depth;
    unsigned broken_depth; /* the members of containers up to this deep get a line each */
    bool needs_comma;
    bool in_html;        /* no text may end the script element that holds it */
    size_t longest_text; /* or 0 */
};

/* `bracket` is one of "{[", and then of "}]". Closing the outermost ends the line. */
void mp_json_open(struct mp_json *json, const char *key, char bracket);
void mp_json_close(struct mp_json *json, char bracket);

void mp_json_text(struct mp_json *json, const char *key, const char *text); /* NULL is null */
void mp_json_number(struct mp_json *json, const char *key, uint64_t number);
void mp_json_integer(struct mp_json *json, const char *key, int64_t number);
void mp_json_real(struct mp_json *json, const char *key, double number);
void mp_json_hex(struct mp_json *json, const char *key, uint64_t number);
void mp_json_bool(struct mp_json *json, const char *key, bool truth);

/* These write null unless the value is `known`. */
void mp_json_number_if(struct mp_json *json, const char *key, bool known, uint64_t number);
void mp_json_real_if(struct mp_json *json, const char *key, bool known, double number);
void mp_json_hex_if(struct mp_json *json, const char *key, bool known, uint64_t number);
