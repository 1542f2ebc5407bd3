/* The diagnosis of `memprof doctor` as JSON. */
#pragma once

#include "record/doctor.h"

#include <stdio.h>

void mp_diagnosis_json(FILE *out, const struct mp_diagnosis *diagnosis);
