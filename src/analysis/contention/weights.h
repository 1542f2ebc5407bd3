/*
 * Moves time between lines, once it is known which are contended, so that each sample counts once.
 * A store retires before it has its line, so its stall lands on a later store, atomic or fence. An
 * access across two lines was counted on both.
 */
#pragma once

#include "analysis/contention/bugs.h"

/* Tells whether any weight may have changed, so that the bugs must be found again. */
bool mp_settle_weights(struct mp_evidence *evidence, const struct mp_families *families,
                       const struct mp_bugs *bugs);
