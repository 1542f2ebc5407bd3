/* Makes a fix in the source of C and C++. */
#pragma once

#include "analysis/patch/editor.h"

void mp_edit_c(struct mp_editor *editor);
