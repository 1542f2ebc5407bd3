/* Makes a fix in the source of Go. */
#pragma once

#include "analysis/patch/editor.h"

void mp_edit_go(struct mp_editor *editor);
