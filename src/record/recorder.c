#include "record/recorder.h"

#include "base/clock.h"
#include "record/destination.h"
#include "record/target/child.h"
#include "record/target/preload.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each waking takes a CPU from the program. Early ones are worth it: the run may be short. */
#define EAGER_INTERVAL (4 * MP_MS)
#define STEADY_INTERVAL (100 * MP_MS)
#define GRACE (2 * MP_SECOND)

struct recorder {
    const struct mp_record_options *options;
    struct mp_destination destination;
    struct mp_child child;
    struct mp_target target;
    struct mp_plan plan;
    struct mp_session session;
    struct mp_pipeline pipeline;
    struct mp_run run;
    sigset_t old_mask;
    int signals;
    size_t remarks_told;
    uint64_t started_at, give_up_at;
    bool stop, ended_by_us;
};

static void recorder_deinit(struct recorder *recorder)
{
    mp_pipeline_deinit(&recorder->pipeline);
    mp_session_deinit(&recorder->session);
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

/* After the fork, so that the command inherits none of this. */
static void prepare_self(struct recorder *recorder)
{
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGPIPE, SIGXFSZ};
    sigset_t mask;
    sigemptyset(&mask);
    for (size_t i = 0; i < MP_COUNT(handled); i++) {
        struct sigaction action;
        sigaction(handled[i], NULL, &action);
        if (handled[i] != SIGHUP || action.sa_handler != SIG_IGN) /* as under nohup */
            sigaddset(&mask, handled[i]);
    }
    if (recorder->options->snapshots)
        sigaddset(&mask, SIGUSR2);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &mask, &recorder->old_mask);
    recorder->signals = signalfd(-1, &mask, SFD_NONBLOCK | SFD_CLOEXEC);

    /* A probe's deadline holds only if we wake on time. A short time slice lets us in at once. */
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

/* A launched command gets time to end by itself. Its ending is part of the recording. */
static void request_stop(struct recorder *recorder, int signal_to_send)
{
    recorder->stop = !recorder->child.pid || recorder->give_up_at;
    if (recorder->child.pid && signal_to_send)
        kill(recorder->child.pid, signal_to_send);
    recorder->give_up_at = mp_now() + GRACE;
}

static void wait_until(struct recorder *recorder, uint64_t time)
{
    struct pollfd sources[] = {{recorder->signals, POLLIN}, {recorder->session.poller, POLLIN}};
    uint64_t now = mp_now();
    struct timespec timeout = mp_timespec(time > now ? time - now : 0);
    ppoll(sources, MP_COUNT(sources), &timeout, NULL);
    struct signalfd_siginfo signal;
    while (sources[0].revents && read(recorder->signals, &signal, sizeof(signal)) > 0) {
        int number = (int)signal.ssi_signo;
        if (number == SIGCHLD)
            recorder->stop |= recorder->options->command && mp_child_reap(&recorder->child);
        else if (number == SIGUSR2)
            recorder->pipeline.tracer.snapshot_wanted = true;
        else if (number != SIGPIPE && number != SIGXFSZ) /* the write reports those */
            request_stop(recorder, signal.ssi_code == SI_KERNEL
                                       ? 0
                                       : number); /* a terminal tells the command too */
    }
}

static void start_events(struct recorder *recorder)
{
    recorder->started_at = mp_now();
    mp_session_enable(&recorder->session, true);
    mp_pipeline_start(&recorder->pipeline, recorder->started_at);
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
    prepare_self(recorder);
    MP_TRY(mp_target_init(&recorder->target, options, recorder->child.pid));
    MP_TRY(mp_open_engine(options, &recorder->target, &recorder->plan, &recorder->session));
    MP_TRY(mp_pipeline_init(&recorder->pipeline, options, &recorder->session, destination->fd,
                            destination->name, destination->pipe));
    tell_remarks(recorder);
    if (!options->delay)
        start_events(recorder);
    if (options->command)
        MP_TRY(mp_child_release(&recorder->child));
    for (uint64_t end = mp_now() + options->delay; !recorder->stop && mp_now() < end;)
        wait_until(recorder, end);
    if (options->delay)
        start_events(recorder);
    return mp_destination_claim(destination);
}

static struct mp_error *sample(struct recorder *recorder)
{
    const struct mp_record_options *options = recorder->options;
    struct mp_pipeline *pipeline = &recorder->pipeline;
    bool launched = options->command && !options->pids.count && !options->tids.count;
    uint64_t end = options->duration ? recorder->started_at + options->duration : UINT64_MAX;
    for (bool eager = true; !recorder->stop;) {
        uint64_t now = mp_now(),
                 rest = eager ? 0 : MP_MIN((now - recorder->started_at) / 4, STEADY_INTERVAL);
        uint64_t due_at = MP_MIN(now + MP_MAX(rest, EAGER_INTERVAL), end);
        wait_until(recorder, due_at);
        now = mp_now();
        pipeline->scheduler.prober.due_at = MP_MIN(due_at, now);
        if (now >= end || (recorder->give_up_at && now > recorder->give_up_at) ||
            (!launched && mp_target_ended(&recorder->target)))
            break;
        MP_TRY(mp_pipeline_drain(pipeline, now));
        eager = !recorder->stop &&
                mp_probe_scheduler_step(&pipeline->scheduler, now, &pipeline->writer.records);

        MP_TRY(mp_writer_flush(&pipeline->writer));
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
    mp_session_enable(&recorder->session, false);
    run->wall = now - recorder->started_at;
    if (recorder->target.at_exec && !recorder->child.pid) {
        run->user = nanoseconds(recorder->child.usage.ru_utime);
        run->system = nanoseconds(recorder->child.usage.ru_stime);
        run->sleeps = (uint64_t)recorder->child.usage.ru_nvcsw;
    } else {
        mp_target_add_times(&recorder->target, 1, run);
        if ((int64_t)run->user < 0 ||
            (int64_t)run->system < 0) /* a process took its times with it */
            run->user = run->system = 0;
    }
    return mp_pipeline_finish(&recorder->pipeline, now, run);
}

/* The recording is over and the command is not. After a failure of ours, it runs to its end. */
static void see_command_out(struct recorder *recorder, bool failed)
{
    mp_session_enable(&recorder->session, false);
    recorder->stop = mp_child_reap(&recorder->child);
    if (!recorder->stop && !failed && !recorder->give_up_at) {
        recorder->ended_by_us = true;
        request_stop(recorder, SIGTERM);
    }
    mp_close(&recorder->session.poller);
    while (!recorder->stop && (!recorder->give_up_at || mp_now() < recorder->give_up_at))
        wait_until(recorder, mp_now() + STEADY_INTERVAL);
    if (!mp_child_reap(&recorder->child))
        recorder->options->tell("%s (pid %d) is still running, and is left to run.",
                                recorder->child.name, recorder->child.pid);
}

struct mp_error *mp_record(const struct mp_record_options *options, struct mp_outcome *outcome)
{
    MP_AUTO(recorder_deinit)
    struct recorder recorder = {.options = options, .signals = -1, .target.cgroup = -1};
    MP_TRY(start(&recorder));
    struct mp_error *error = sample(&recorder);
    if (!error)
        error = finish(&recorder);
    tell_remarks(&recorder);
    if (options->command)
        see_command_out(&recorder, error);
    *outcome = (struct mp_outcome){recorder.plan.engine->name, recorder.pipeline.tally,
                                   recorder.pipeline.writer.size, recorder.run.wall,
                                   recorder.ended_by_us ? 0 : recorder.child.status};
    return error;
}
