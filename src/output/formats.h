/* The output formats, and what each can write. */
#pragma once

#include "analysis/contention/contention.h"
#include "analysis/diff.h"
#include "analysis/html_model.h"
#include "analysis/latency/annotate.h"
#include "analysis/numa.h"
#include "analysis/report/report.h"
#include "analysis/report/script.h"
#include "analysis/report/stacks.h"
#include "output/json.h"
#include "output/setup.h"

typedef void mp_contention_writer(FILE *out, const struct mp_profile *profile,
                                  const struct mp_contention *contention);
typedef void mp_report_writer(FILE *out, const struct mp_report *report);
typedef void mp_overview_writer(FILE *out, const struct mp_overview *overview);
typedef void mp_script_writer(FILE *out, struct mp_script *script);
typedef void mp_numa_writer(FILE *out, const struct mp_profile *profile,
                            const struct mp_numa *numa);
typedef void mp_annotation_writer(FILE *out, const struct mp_profile *profile,
                                  const struct mp_annotation *annotation);
typedef void mp_diff_writer(FILE *out, const struct mp_diff *diff);
typedef void mp_stacks_writer(FILE *out, const struct mp_stacks *stacks);
typedef void mp_html_model_writer(FILE *out, const struct mp_html_model *model);
typedef void mp_topology_writer(FILE *out, const struct mp_topology *topology);

/* A function is NULL where the format makes no sense. */
struct mp_format {
    const char *name;
    mp_contention_writer *contention;
    mp_report_writer *report;
    mp_overview_writer *overview;
    mp_script_writer *script;
    mp_numa_writer *numa;
    mp_annotation_writer *annotation;
    mp_topology_writer *topology;
    void (*plan)(FILE *out, const struct mp_plan *plan);
    void (*diagnosis)(FILE *out, const struct mp_diagnosis *diagnosis);
    mp_diff_writer *diff;
    mp_stacks_writer *stacks;
    mp_html_model_writer *model;
    bool for_files; /* of no use on a terminal */
    bool labelled;  /* its stacks carry the level and the data, unless other keys are chosen */
};

extern const struct mp_format mp_formats[]; /* up to one without a name */

/* In any letter case. NULL if there is none. */
const struct mp_format *mp_format_find(const char *name);

mp_contention_writer mp_contention_text, mp_contention_json, mp_contention_csv;
mp_report_writer mp_report_text, mp_report_json, mp_report_csv;
mp_overview_writer mp_overview_text, mp_overview_json, mp_overview_csv;
mp_script_writer mp_script_text, mp_script_json, mp_script_csv;
mp_numa_writer mp_numa_text, mp_numa_json;
mp_annotation_writer mp_annotation_text, mp_annotation_json;
mp_topology_writer mp_topology_text, mp_topology_json;

mp_diff_writer mp_diff_text, mp_diff_json, mp_diff_csv;
mp_stacks_writer mp_stacks_folded, mp_stacks_pprof;
mp_html_model_writer mp_html_page;

/* Lines that begin with "#". */
void mp_header_text(FILE *out, const struct mp_header *header);

/* Parts that several writers share. The second prints the rows of one event, and gives the index
 * after them. */
void mp_report_print_heading(FILE *out, const struct mp_report *report, uint32_t group);
size_t mp_report_print_event(FILE *out, const struct mp_report *report, size_t first);
void mp_report_write_rows(struct mp_json *json, const char *name, const struct mp_report *report);
void mp_row_write(struct mp_json *json, const struct mp_report *report, const struct mp_row *row);
void mp_finding_write(struct mp_json *json, const char *key, const struct mp_finding *finding);
void mp_numa_write(struct mp_json *json, const struct mp_profile *profile,
                   const struct mp_numa *numa);
mp_contention_writer mp_contention_print_remarks;
mp_overview_writer mp_overview_print_remarks;
void mp_topology_write_nodes(struct mp_json *json, const struct mp_topology *topology);
