/* Parsers for the kinds of value that options take. Each stores it in its option's `field`. */
#pragma once

#include "cli/options/option.h"

mp_option_parser mp_parse_flag, mp_parse_text, mp_parse_number, mp_parse_share, mp_parse_seconds,
    mp_parse_list, mp_parse_ids, mp_parse_fields, mp_parse_call_graph;

/* Parses a number of pages, or bytes with a unit. Rounds up to a power of two of pages. */
struct mp_error *mp_parse_pages(const struct mp_option *option, char *text, uint64_t *result);

/* Whether a word starts like the value of perf's -g, as "graph,0.5,caller" does. */
bool mp_is_graph_mode(const char *word);

/* Cuts the white space off both ends, in place. */
char *mp_trim(char *text);
