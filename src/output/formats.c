#include "output/formats.h"

#include <strings.h>

static const struct mp_format formats[] = {
    {"text", mp_contention_text, mp_report_text, mp_overview_text, mp_script_text, mp_numa_text,
     mp_annotation_text, mp_topology_text, mp_plan_text, mp_diagnosis_text},
    {"json", mp_contention_json, mp_report_json, mp_overview_json, mp_script_json, mp_numa_json,
     mp_annotation_json, mp_topology_json, mp_plan_json, mp_diagnosis_json},
    {"csv", mp_contention_csv, mp_report_csv, mp_overview_csv, mp_script_csv},
};

const struct mp_format *mp_format_find(const char *name)
{
    for (size_t i = 0; i < MP_COUNT(formats); i++)
        if (strcasecmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}
