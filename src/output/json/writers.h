/* The writers of JSON, for the table of formats. Each is in the file named after its result. */
#pragma once

#include "analysis/annotate.h"
#include "analysis/contention/contention.h"
#include "analysis/diff.h"
#include "analysis/layout/layout.h"
#include "analysis/report/overview.h"
#include "output/script_writer.h"
#include "record/doctor.h"
#include "record/engines/engine.h"

#include <stdio.h>

void mp_annotation_json(FILE *out, const struct mp_annotation *annotation);
void mp_contention_json(FILE *out, const struct mp_contention *contention);
void mp_diff_json(FILE *out, const struct mp_diff *diff);
void mp_diagnosis_json(FILE *out, const struct mp_diagnosis *diagnosis);
void mp_layout_json(FILE *out, const struct mp_layout *layout);
void mp_overview_json(FILE *out, const struct mp_overview *overview);
void mp_plan_json(FILE *out, const struct mp_plan *plan);
extern const struct mp_script_writer mp_script_json;
