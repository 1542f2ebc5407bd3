/* The output formats, and what each can write. */
#pragma once

#include "analysis/contention.h"
#include "analysis/report.h"
#include "output/setup.h"

#include <stdio.h>

/* A function is NULL where the format makes no sense. */
struct mp_format {
    const char *name;
    void (*contention)(FILE *out, const struct mp_profile *profile,
                       const struct mp_contention *contention);
    void (*report)(FILE *out, const struct mp_report *report);
    void (*plan)(FILE *out, const struct mp_plan *plan);
    void (*diagnosis)(FILE *out, const struct mp_diagnosis *diagnosis);
};

/* In any letter case. NULL if there is none. */
const struct mp_format *mp_format_find(const char *name);

void mp_contention_text(FILE *out, const struct mp_profile *profile,
                        const struct mp_contention *contention);
void mp_contention_json(FILE *out, const struct mp_profile *profile,
                        const struct mp_contention *contention);
void mp_report_text(FILE *out, const struct mp_report *report);
void mp_report_json(FILE *out, const struct mp_report *report);
