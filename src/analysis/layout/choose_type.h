/* Decides which struct the user means. */
#pragma once

#include "analysis/layout/touches.h"

/*
 * Gives an index among the types of `touches`, to which it may add one that has no samples. A NULL
 * name chooses the costliest of the user's own.
 */
struct mp_error *mp_choose_type(const struct mp_query *query, struct mp_touches *touches,
                                const char *name, size_t *chosen);
