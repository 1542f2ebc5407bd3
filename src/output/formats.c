#include "output/formats.h"

#include <strings.h>

const struct mp_format mp_formats[] = {
    {"text", mp_contention_text, mp_report_text, mp_overview_text, mp_script_text, mp_numa_text,
     mp_annotation_text, mp_topology_text, mp_plan_text, mp_diagnosis_text, mp_diff_text},
    {"json", mp_contention_json, mp_report_json, mp_overview_json, mp_script_json, mp_numa_json,
     mp_annotation_json, mp_topology_json, mp_plan_json, mp_diagnosis_json, mp_diff_json},
    {"csv", mp_contention_csv, mp_report_csv, mp_overview_csv, mp_script_csv, .diff = mp_diff_csv},
    {"html", .model = mp_html_page, .for_files = true},
    {"pprof", .stacks = mp_stacks_pprof, .for_files = true, .labelled = true},
    {"folded", .stacks = mp_stacks_folded},
    {NULL},
};

const struct mp_format *mp_format_find(const char *name)
{
    for (const struct mp_format *format = mp_formats; format->name; format++)
        if (strcasecmp(format->name, name) == 0)
            return format;
    return NULL;
}
