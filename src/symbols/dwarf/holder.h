/* Finds the variable that holds a heap block, from the code that allocates it. */
#pragma once

#include "symbols/dwarf/place.h"

/* Each function takes an address within a call. */

struct mp_allocation_call {
    unsigned roles;   /* of the function that is called */
    bool by_argument; /* it stores the block's address where its first argument points */
    /* A number of which the block's size is a multiple by construction, or 0. */
    uint64_t strides[2];
};

struct mp_allocation_call mp_examine_allocation(struct mp_binary *binary, uint64_t address);

enum mp_result_use { MP_RESULT_LOST, MP_RESULT_RETURNED, MP_RESULT_CONSTRUCTED, MP_RESULT_HELD };

/*
 * Follows the pointer that the call returns, to the first typed variable that it is kept in. Gives
 * what that points to, whose `offset` is then its distance from the start of the block. Failing
 * that, it gives the type of an object that is constructed at that start.
 */
enum mp_result_use mp_follow_result(struct mp_binary *binary, uint64_t address,
                                    struct mp_place *target);

/*
 * The object that a library function works on: the first argument of the function that is inlined
 * as scope number `scope`, or of the call itself if there is no such scope. It may have no name.
 */
bool mp_find_receiver(struct mp_binary *binary, uint64_t address, size_t scope,
                      struct mp_place *receiver);

/* The variable that the statement at `line` declares, in the function that is scope `scope`. */
bool mp_find_declared(struct mp_binary *binary, uint64_t address, size_t scope, unsigned line,
                      struct mp_place *variable);
