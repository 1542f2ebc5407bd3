/* Tells on standard error what a patch covers, what it leaves out, and why. */
#pragma once

#include "analysis/contention/contention.h"

void mp_tell_patches(const struct mp_contention *contention);
