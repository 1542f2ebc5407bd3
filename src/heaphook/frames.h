/*
 * Reads the size of a stack frame from .eh_frame. It knows only frames that are a fixed distance
 * from the stack pointer or the frame pointer. It evaluates no expression, crosses no signal frame
 * and reads no stack. Every byte that it reads is in a loaded object's headers, or in a segment
 * that those call readable.
 */
#pragma once

#include "heaphook/hook.h"

/* Fills in the frame of the function that a call returns to. On failure its size stays 0. */
void hook_read_frame(uint64_t returns_to, struct mp_ledger_site *site)
    __attribute__((visibility("hidden")));
