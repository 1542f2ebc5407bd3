/* Chooses the changes of layout that end a finding's false sharing. */
#pragma once

#include "analysis/contention/chooser.h"

void mp_choose_fixes(const struct mp_named_line *line, struct mp_fixes *fixes);
