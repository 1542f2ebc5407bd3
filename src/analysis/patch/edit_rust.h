/* Makes a fix in the source of Rust. */
#pragma once

#include "analysis/patch/editor.h"

void mp_edit_rust(struct mp_editor *editor);
