#include "record/signals.h"

#include "base/clock.h"
#include "record/target/target.h"

#include <sys/signalfd.h>
#include <unistd.h>

/* A signal to us and the same signal to many are one, if they come within this time. */
#define SAME_MOMENT (100 * MP_MS)
/* A sender that has not slept since may be waiting for a CPU, so its signal is held for longer. */
#define LONGEST_HOLD MP_SECOND

struct mp_held_signal {
    struct signalfd_siginfo info;
    pid_t group;        /* the command's process group, when the signal came */
    uint64_t same_from; /* what a witness saw from this time on is the same signal */
    uint64_t read_at, due_at;
};

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* The signals of a fault, such as SIGSEGV, and those of job control keep their effect on us. */
static void choose_signals(const struct mp_record_options *options, sigset_t *mask)
{
    static const int always[] = {SIGINT, SIGTERM, SIGQUIT, SIGCHLD};
    static const int fatal[] = {SIGHUP,  SIGABRT, SIGUSR1,   SIGUSR2, SIGPIPE, SIGALRM,  SIGXCPU,
                                SIGXFSZ, SIGIO,   SIGVTALRM, SIGPROF, SIGPWR,  SIGSTKFLT};
    sigemptyset(mask);
    for (size_t i = 0; i < MP_COUNT(always); i++)
        sigaddset(mask, always[i]);
    /* nohup stays in force. A command inherits that, and may still set a handler of its own. */
    for (size_t i = 0; i < MP_COUNT(fatal); i++)
        if (options->command || !is_ignored(fatal[i]))
            sigaddset(mask, fatal[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        if (options->command || !is_ignored(number))
            sigaddset(mask, number);
    if (options->command)
        sigaddset(mask, SIGWINCH); /* some servers take it as an order */
    if (options->snapshots)
        sigaddset(mask, SIGUSR2);
}

struct mp_error *mp_signals_init(struct mp_signals *signals,
                                 const struct mp_record_options *options)
{
    sigset_t mask;
    choose_signals(options, &mask);
    *signals = (struct mp_signals){.fd = signalfd(-1, &mask, SFD_NONBLOCK | SFD_CLOEXEC),
                                   .options = options,
                                   .emptied_at = mp_now()};
    if (signals->fd < 0)
        return mp_error(MP_ERROR_SYSTEM, "cannot wait for signals: %m. Raise ulimit -n.");
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->inherited.on_child);
    sigprocmask(SIG_BLOCK, &mask, &signals->inherited.mask);
    return NULL;
}

void mp_signals_start_witnesses(struct mp_signals *signals)
{
    mp_witness_init(&signals->in_group, signals->options, false);
    mp_witness_init(&signals->apart, signals->options, true);
    /* Events on whole CPUs would sample them as they start. Once they answer, they are idle. */
    if (signals->options->all_cpus || signals->options->some_cpus || signals->options->cgroup) {
        mp_witness_last_saw(&signals->in_group, 0);
        mp_witness_last_saw(&signals->apart, 0);
    }
}

void mp_signals_deinit(struct mp_signals *signals)
{
    if (signals->fd < 0)
        return;
    mp_witness_deinit(&signals->in_group);
    mp_witness_deinit(&signals->apart);
    mp_vec_deinit(&signals->held);
    struct signalfd_siginfo unread;
    while (read(signals->fd, &unread, sizeof(unread)) > 0)
        continue;
    mp_close(&signals->fd);
    sigprocmask(SIG_SETMASK, &signals->inherited.mask, NULL);
}

/* A write of ours that fails raises SIGPIPE or SIGXFSZ, and reports the failure itself. */
static bool is_from_a_write(const struct signalfd_siginfo *info)
{
    return (info->ssi_signo == SIGPIPE || info->ssi_signo == SIGXFSZ) &&
           (pid_t)info->ssi_pid == getpid();
}

static bool is_for_the_command(const struct mp_signals *signals,
                               const struct signalfd_siginfo *info)
{
    switch (info->ssi_signo) {
    case SIGCHLD: return false;
    case SIGUSR2: return !signals->options->snapshots;
    case SIGXCPU: return info->ssi_code != SI_KERNEL; /* the kernel means our own CPU time */
    default: return true;
    }
}

int mp_signals_next(struct mp_signals *signals, const struct mp_child *child)
{
    struct signalfd_siginfo info;
    uint64_t now = mp_now();
    do {
        if (read(signals->fd, &info, sizeof(info)) <= 0) {
            signals->emptied_at = now;
            return 0;
        }
    } while (is_from_a_write(&info));
    /* If we were busy or stopped, the signal may have come at any time since we last looked. */
    uint64_t same_from = MP_MIN(signals->emptied_at, now - MP_MIN(now, SAME_MOMENT));
    if (child->pid && is_for_the_command(signals, &info))
        mp_vec_push(&signals->held, {info, getpgid(child->pid), same_from, now, now + SAME_MOMENT});
    return (int)info.ssi_signo;
}

uint64_t mp_signals_due_at(const struct mp_signals *signals)
{
    return signals->held.count ? signals->held.at[0].due_at : UINT64_MAX;
}

/* When the witness saw the same signal, or 0. */
static uint64_t seen_by(struct mp_witness *witness, const struct mp_held_signal *signal)
{
    uint64_t time = mp_witness_last_saw(witness, (int)signal->info.ssi_signo);
    return time > signal->same_from ? time : 0;
}

/* The keys of a terminal always signal a whole group. A hangup may be for its leader alone. */
static bool is_from_a_key(const struct signalfd_siginfo *info)
{
    return info->ssi_code == SI_KERNEL && (info->ssi_signo == SIGINT || info->ssi_signo == SIGQUIT);
}

static void pass_on(struct mp_signals *signals, const struct mp_held_signal *signal,
                    const struct mp_child *child)
{
    const struct signalfd_siginfo *info = &signal->info;
    int number = (int)info->ssi_signo;
    uint64_t seen_at = seen_by(&signals->in_group, signal);
    bool to_group = seen_at || is_from_a_key(info);
    /* A command that has left our group is reached only by what reaches every process. */
    if (signal->group == getpgrp() ? to_group : seen_by(&signals->apart, signal) != 0)
        return;
    /* We got it twice, on our own and with the group. */
    if (seen_at && seen_at == signals->passed_on[number])
        return;
    signals->passed_on[number] = seen_at;
    union sigval value;
    memcpy(&value, &info->ssi_ptr, sizeof(value));
    /* Without us, the group that the command leads would have been the job. */
    pid_t receiver = to_group && signal->group == child->pid ? -child->pid : child->pid;
    if (info->ssi_code == SI_QUEUE ? sigqueue(child->pid, number, value) : kill(receiver, number))
        signals->options->tell("cannot pass %s on to %s (pid %d): %m.", mp_signal_name(number).text,
                               child->name, child->pid);
}

void mp_signals_pass_on(struct mp_signals *signals, const struct mp_child *child)
{
    for (uint64_t now = mp_now(); mp_signals_due_at(signals) <= now;) {
        struct mp_held_signal *oldest = signals->held.at;
        if (now < oldest->read_at + LONGEST_HOLD &&
            mp_task_status(oldest->info.ssi_pid, true).state == 'R') {
            oldest->due_at = now + SAME_MOMENT / 10;
            return;
        }
        if (child->pid)
            pass_on(signals, oldest, child);
        memmove(oldest, oldest + 1, --signals->held.count * sizeof(*oldest));
    }
}
