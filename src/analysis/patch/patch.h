/* Turns the fixes of findings into changes to their source files. It writes to no file. */
#pragma once

#include "analysis/contention/contention.h"

/*
 * Gives each finding with false sharing its `patch`, and the result its `changes`. The resolver
 * must outlive them.
 */
void mp_write_patches(struct mp_contention *contention);
