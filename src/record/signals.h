/*
 * Takes the signals that would end the recorder, and sees to it that the command gets each once.
 * The command shares our process group, so it may have a signal already. The sender may also be
 * about to send it one: timeout signals us and then the group, and systemd us and then the cgroup.
 * So each signal is held for a moment, and is passed on unless a witness has got it too.
 */
#pragma once

#include "record/target/child.h"
#include "record/witness.h"

struct mp_held_signal;

struct mp_signals {
    int fd; /* readable when mp_signals_next() has one; -1 before mp_signals_init() */
    const struct mp_record_options *options;
    struct mp_inherited_signals inherited;
    struct mp_witness in_group, apart;
    MP_VEC(struct mp_held_signal) held; /* oldest first */
    uint64_t emptied_at;                /* when `fd` last had nothing */
    uint64_t passed_on[NSIG]; /* when the group got the signal that we last passed on; or 0 */
};

/* Blocks the signals. Call it before the command is forked, and give that `inherited`. */
struct mp_error *mp_signals_init(struct mp_signals *signals,
                                 const struct mp_record_options *options);
/* Starts the witnesses. Call it after the command is forked, and before that may exec. */
void mp_signals_start_witnesses(struct mp_signals *signals);
/* Drops the signals that are left, and restores the mask. */
void mp_signals_deinit(struct mp_signals *signals);

/*
 * The next signal that has come, or 0. If the command runs and the signal is not the recorder's own
 * business, it is also held for mp_signals_pass_on().
 */
int mp_signals_next(struct mp_signals *signals, const struct mp_child *child);

/* When mp_signals_pass_on() next has work; UINT64_MAX if nothing is held. */
uint64_t mp_signals_due_at(const struct mp_signals *signals);
/* Sends the command the held signals that are due, and that it has not got by itself. */
void mp_signals_pass_on(struct mp_signals *signals, const struct mp_child *child);
