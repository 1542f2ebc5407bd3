/* What removing a bug would save, as the experiments of --measure show it. */
#pragma once

#include "analysis/contention/bugs.h"

/*
 * Gives each bug its gain, and describes the experiments. `total` is the weight that shares are of.
 */
void mp_measure_gains(const struct mp_evidence *evidence, double total, struct mp_bugs *bugs,
                      struct mp_experiments *out);
