/* Output about recording itself: the plan of events, and the doctor's diagnosis. */
#pragma once

#include "record/doctor.h"

#include <stdio.h>

void mp_plan_text(FILE *out, const struct mp_plan *plan);
void mp_plan_json(FILE *out, const struct mp_plan *plan);
void mp_diagnosis_text(FILE *out, const struct mp_diagnosis *diagnosis);
void mp_diagnosis_json(FILE *out, const struct mp_diagnosis *diagnosis);
