/* Puts a report's rows in order. */
#pragma once

#include "analysis/report/grouping.h"

/* Fills in the order and the number of rows. */
void mp_rank_rows(struct mp_report *report);
