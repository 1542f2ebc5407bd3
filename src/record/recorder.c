#include "record/recorder.h"

#include "base/clock.h"
#include "record/destination.h"
#include "record/engines/choose.h"
#include "record/pipeline.h"
#include "record/target/child.h"
#include "record/target/preload.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * The time between drains. Each takes a CPU from the program, so it grows with the age of the run.
 * It is short at first, since the run may be short, and whenever more probes are waiting.
 */
#define SHORTEST_INTERVAL (4 * MP_MS)
#define LONGEST_INTERVAL (100 * MP_MS)
/* How long a command gets to end after a signal. */
#define GRACE (2 * MP_SECOND)

struct recorder {
    const struct mp_record_options *options;
    struct mp_destination destination;
    struct mp_child child;
    struct mp_target target;
    struct mp_plan plan;
    struct mp_sample_source *source;
    struct mp_pipeline *pipeline;
    struct mp_run run;
    sigset_t old_mask;
    int signals; /* a signalfd, or -1 */
    size_t remarks_told;
    uint64_t started_at;
    uint64_t give_up_at; /* when to stop waiting for a command that was told to end; or 0 */
    bool stop;
    bool ended_by_us; /* we sent the command SIGTERM, so its status means nothing */
};

static void recorder_deinit(struct recorder *recorder)
{
    mp_pipeline_destroy(recorder->pipeline);
    mp_sample_source_close(&recorder->source);
    mp_plan_deinit(&recorder->plan);
    mp_target_deinit(&recorder->target);
    mp_child_deinit(&recorder->child);
    mp_destination_deinit(&recorder->destination);
    if (recorder->signals < 0)
        return;
    struct signalfd_siginfo unread;
    while (read(recorder->signals, &unread, sizeof(unread)) > 0)
        continue;
    mp_close(&recorder->signals);
    sigprocmask(SIG_SETMASK, &recorder->old_mask, NULL);
}

static void take_over_signals(struct recorder *recorder)
{
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGPIPE, SIGXFSZ};
    sigset_t mask;
    sigemptyset(&mask);
    for (size_t i = 0; i < MP_COUNT(handled); i++) {
        struct sigaction action;
        sigaction(handled[i], NULL, &action);
        if (handled[i] != SIGHUP || action.sa_handler != SIG_IGN) /* nohup stays in force */
            sigaddset(&mask, handled[i]);
    }
    if (recorder->options->snapshots)
        sigaddset(&mask, SIGUSR2);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &mask, &recorder->old_mask);
    recorder->signals = signalfd(-1, &mask, SFD_NONBLOCK | SFD_CLOEXEC);
}

/*
 * A probe ends on time only if we wake on time. So ask for no timer slack, and for a short time
 * slice, with which the scheduler lets us preempt a running thread at once.
 */
static void ask_for_prompt_wakeups(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } scheduling = {0};
    prctl(PR_SET_TIMERSLACK, 1);
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof(scheduling), 0) == 0 &&
        !scheduling.policy) {
        scheduling.runtime = MP_MS;
        syscall(SYS_sched_setattr, 0, &scheduling, 0);
    }
}

static void tell_remarks(struct recorder *recorder)
{
    for (; recorder->remarks_told < recorder->plan.remarks.count; recorder->remarks_told++)
        recorder->options->tell("%s", recorder->plan.remarks.at[recorder->remarks_told]);
}

/*
 * Passes a signal on to the command, unless it is 0. The command gets time to end, and is recorded
 * meanwhile. Without a command, or at the second request, the recording stops at once.
 */
static void request_stop(struct recorder *recorder, int signal_to_send)
{
    recorder->stop = !recorder->child.pid || recorder->give_up_at;
    if (recorder->child.pid && signal_to_send)
        kill(recorder->child.pid, signal_to_send);
    recorder->give_up_at = mp_now() + GRACE;
}

static void handle_signal(struct recorder *recorder, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    switch (number) {
    case SIGCHLD:
        recorder->stop |= recorder->options->command && mp_child_reap(&recorder->child);
        break;
    case SIGUSR2: mp_pipeline_request_snapshot(recorder->pipeline); break;
    case SIGPIPE:
    case SIGXFSZ: break; /* the write that failed reports these */
    default:
        /* A signal from the terminal has reached the command too, so it is not passed on. */
        request_stop(recorder, signal->ssi_code == SI_KERNEL ? 0 : number);
    }
}

/* Returns early after handling a signal, or when `fd` is readable. That may be -1. */
static void wait_until(struct recorder *recorder, uint64_t time, int fd)
{
    struct pollfd fds[] = {{recorder->signals, POLLIN}, {fd, POLLIN}};
    uint64_t now = mp_now();
    struct timespec timeout = mp_timespec(time > now ? time - now : 0);
    ppoll(fds, MP_COUNT(fds), &timeout, NULL);
    struct signalfd_siginfo signal;
    while (fds[0].revents && read(recorder->signals, &signal, sizeof(signal)) > 0)
        handle_signal(recorder, &signal);
}

static void start_events(struct recorder *recorder)
{
    recorder->started_at = mp_now();
    recorder->source->ops->enable(recorder->source, true);
    mp_pipeline_start(recorder->pipeline, recorder->started_at);
    mp_target_add_times(&recorder->target, -1, &recorder->run);
}

static struct mp_error *start(struct recorder *recorder)
{
    const struct mp_record_options *options = recorder->options;
    struct mp_destination *destination = &recorder->destination;
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    MP_TRY(mp_destination_init(destination, options->output));
    if (options->command)
        MP_TRY(mp_child_init(&recorder->child, options->command,
                             mp_preload_environment(options, &arena),
                             options->command_to_stderr || strcmp(options->output, "-") == 0));
    /* These come after the fork, so that the command inherits neither. */
    take_over_signals(recorder);
    ask_for_prompt_wakeups();
    MP_TRY(mp_target_init(&recorder->target, options, recorder->child.pid));
    MP_TRY(mp_open_engine(options, &recorder->target, &recorder->plan, &recorder->source));
    MP_TRY(mp_pipeline_create(options, &recorder->plan, &recorder->target, recorder->source,
                              destination, &recorder->pipeline));
    tell_remarks(recorder);
    if (!options->delay)
        start_events(recorder);
    if (options->command)
        MP_TRY(mp_child_release(&recorder->child));
    for (uint64_t end = mp_now() + options->delay; !recorder->stop && mp_now() < end;)
        wait_until(recorder, end, recorder->source->poll_fd);
    if (options->delay)
        start_events(recorder);
    return mp_destination_claim(destination);
}

static struct mp_error *run_until_stopped(struct recorder *recorder)
{
    const struct mp_record_options *options = recorder->options;
    struct mp_pipeline *pipeline = recorder->pipeline;
    bool launched = options->command && !options->pids.count && !options->tids.count;
    uint64_t end = options->duration ? recorder->started_at + options->duration : UINT64_MAX;
    for (bool again_soon = true; !recorder->stop;) {
        uint64_t now = mp_now();
        uint64_t interval =
            again_soon ? 0 : MP_MIN((now - recorder->started_at) / 4, LONGEST_INTERVAL);
        uint64_t due_at = MP_MIN(now + MP_MAX(interval, SHORTEST_INTERVAL), end);
        wait_until(recorder, due_at, recorder->source->poll_fd);
        now = mp_now();
        if (now >= end || (recorder->give_up_at && now > recorder->give_up_at) ||
            (!launched && mp_target_ended(&recorder->target)))
            break;
        MP_TRY(mp_pipeline_drain(pipeline, now));
        again_soon = !recorder->stop && mp_pipeline_probe(pipeline, now, MP_MIN(due_at, now));
        MP_TRY(mp_pipeline_flush(pipeline));
    }
    return NULL;
}

static uint64_t nanoseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * MP_SECOND + (uint64_t)time.tv_usec * MP_US;
}

static struct mp_error *finish(struct recorder *recorder)
{
    struct mp_run *run = &recorder->run;
    uint64_t now = mp_now();
    recorder->source->ops->enable(recorder->source, false);
    run->wall = now - recorder->started_at;
    if (recorder->target.at_exec && !recorder->child.pid) {
        run->user = nanoseconds(recorder->child.usage.ru_utime);
        run->system = nanoseconds(recorder->child.usage.ru_stime);
        run->sleeps = (uint64_t)recorder->child.usage.ru_nvcsw;
    } else {
        mp_target_add_times(&recorder->target, 1, run);
        /* A process that has ended is gone from /proc, so the difference can be negative. */
        if ((int64_t)run->user < 0 || (int64_t)run->system < 0)
            run->user = run->system = 0;
    }
    return mp_pipeline_finish(recorder->pipeline, now, run);
}

/*
 * The recording is over, but the command may still run. It is sent SIGTERM and given time to end.
 * If the recording failed, it is left to finish its work instead, and we wait for that.
 */
static void wait_for_command(struct recorder *recorder, bool failed)
{
    recorder->source->ops->enable(recorder->source, false);
    recorder->stop = mp_child_reap(&recorder->child);
    if (!recorder->stop && !failed && !recorder->give_up_at) {
        recorder->ended_by_us = true;
        request_stop(recorder, SIGTERM);
    }
    while (!recorder->stop && (!recorder->give_up_at || mp_now() < recorder->give_up_at))
        wait_until(recorder, mp_now() + LONGEST_INTERVAL, -1);
    if (!mp_child_reap(&recorder->child))
        recorder->options->tell("%s (pid %d) is still running, and is left to run.",
                                recorder->child.name, recorder->child.pid);
}

struct mp_error *mp_record(const struct mp_record_options *options, struct mp_outcome *outcome)
{
    MP_AUTO(recorder_deinit)
    struct recorder recorder = {.options = options, .signals = -1, .target.cgroup = -1};
    MP_TRY(start(&recorder));
    struct mp_error *error = run_until_stopped(&recorder);
    if (!error)
        error = finish(&recorder);
    tell_remarks(&recorder);
    if (options->command)
        wait_for_command(&recorder, error);
    *outcome =
        (struct mp_outcome){recorder.plan.engine->name, mp_pipeline_counts(recorder.pipeline),
                            mp_pipeline_file_size(recorder.pipeline), recorder.run.wall,
                            recorder.ended_by_us ? 0 : recorder.child.status};
    return error;
}
