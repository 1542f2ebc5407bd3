/* Adds up, for each bug, how much longer the work took beside rivals than it takes alone. */
#pragma once

#include "analysis/contention/owners.h"
#include "analysis/contention/pace.h"

/* Errors are judged by leaving out every tenth experiment, in each of ten ways. */
enum { MP_GROUPS = 10 };

/* The threads that were at one bug, or at none. It is in the recording's measure. */
struct mp_account {
    double excess[MP_TIES]; /* over the whole run */
    double presence;        /* the time that was spent on the bug itself, likewise */

    /* These are of the time together that trials stand for. */
    double all, spinning;
    double by_state[MP_PACE_STATES]; /* mostly the part that was on the bug */
};

struct mp_accounts {
    size_t count;  /* the last is of the threads at no bug */
    size_t groups; /* 2 or more */
    struct mp_account *at;
    struct mp_table sites; /* of struct mp_site_excess */
};

/* Of an instruction that is no bug's own, in one account. The scale is arbitrary. */
struct mp_site_excess {
    uint64_t account, site;
    double excess;
};

/* It needs two experiments or more. */
struct mp_accounts mp_keep_accounts(const struct mp_evidence *evidence, const struct mp_bugs *bugs);
void mp_accounts_deinit(struct mp_accounts *accounts);

/* Replicate 0 has all the experiments. Those from 1 to `groups` each lack one group. */
static inline struct mp_account *mp_account_in(const struct mp_accounts *accounts, size_t replicate,
                                               size_t index)
{
    return &accounts->at[replicate * accounts->count + index];
}

/* The part of an account for which that was known of the pace. */
double mp_account_part(const struct mp_account *account, enum mp_pace_state state);
