/* The options of recording, in perf's spelling. */
#pragma once

#include "cli/options/values.h"

mp_option_parser mp_parse_engine, mp_parse_cpus, mp_parse_operations;

/* -c with a number is the sampling period. With anything else, it is as in perf's reports. */
bool mp_is_count(const char *text);
struct mp_error *mp_parse_count(struct mp_arguments *arguments, char *text);

/* Refuses options that contradict each other. */
struct mp_error *mp_check_record_options(const struct mp_record_options *options);
