/*
 * Charges a contended line with time that was sampled elsewhere. A store retires before it has its
 * line, so its stall lands on a later store, atomic or fence.
 */
#pragma once

#include "analysis/contention/families.h"

/* Fills in `charged`, in the sums of lines that probes confirm. */
void mp_charge_stalls(struct mp_evidence *evidence, const struct mp_families *families);
