/* The diagnosis of `memprof doctor` as text. */
#pragma once

#include "record/doctor.h"

#include <stdio.h>

void mp_diagnosis_text(FILE *out, const struct mp_diagnosis *diagnosis);
