/* Notices when the elements of an array fill a report. */
#pragma once

#include "analysis/report/report.h"

/* Sets `scattered_rows` and `scattered_name`, in a report whose rows are ranked. */
void mp_find_scatter(struct mp_report *report);
