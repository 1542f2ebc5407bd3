#include "record/experiment/run.h"

#include "base/clock.h"
#include "topology/pin.h"

/* How long threads take to stop, or to be back at work. */
#define SETTLING (80 * MP_US)
/* How long a signal that was sent may wait for its thread to run, or to leave glibc's own masks. */
#define LONGEST_DELIVERY (20 * MP_MS)

static void prepare(struct mp_experiment_run *run)
{
    for (; run->prepared < run->threads.count && !run->outcome; run->prepared++) {
        struct mp_participant *thread = &run->threads.at[run->prepared];
        run->outcome = mp_pausable_init(&thread->pausable, thread->pid, (uint32_t)thread->life,
                                        thread->signal);
        mp_stand_in_prepare(run->stand_ins, thread->cpu);
    }
    for (size_t i = 0; i < MP_SUBJECTS && !run->outcome; i++) {
        struct mp_subject *subject = &run->subjects[i];
        const int cause = mp_thread_sampler_open(
            &subject->sampler, (uint32_t)run->threads.at[i].life, run->period, subject->places);
        subject->opened = !cause;
        if (cause)
            mp_thread_sampler_close(&subject->sampler);
        if (cause && cause != ESRCH)
            run->outcome = MP_EXPERIMENT_NO_MEANS;
    }
}

/*
 * A stand-in gives way only to threads of the recorder's own session and cgroup. So it comes after
 * a thread has stopped, is gone before that goes on, and keeps off the subject's CPU.
 */
static void fill_cpus(const struct mp_experiment_run *run, size_t subject, uint64_t until)
{
    mp_vec_each (thread, &run->threads)
        mp_stand_in_until(run->stand_ins, thread->cpu,
                          thread->cpu == run->threads.at[subject].cpu ? 0 : until);
}

/* `alone` is a subject, or MP_SUBJECTS while they run together. */
static void poll_at(struct mp_experiment_run *run, uint64_t time, size_t alone)
{
    if (!run->subjects[0].polls.words.count && !run->subjects[1].polls.words.count)
        return;
    mp_sleep_until(time);
    for (size_t i = 0; i < MP_SUBJECTS; i++)
        mp_poll_words(&run->subjects[i].polls, (uint32_t)run->threads.at[i].life,
                      alone == MP_SUBJECTS ? MP_TOGETHER
                      : alone == i         ? MP_ALONE
                                           : MP_BETWEEN_WINDOWS);
}

static void run_alone(struct mp_experiment_run *run, size_t subject)
{
    const uint64_t start = mp_now() + SETTLING, end = start + run->window;
    mp_sleep_until(start);
    fill_cpus(run, subject, end);
    mp_vec_each (thread, &run->threads)
        mp_pause_settle(&thread->pausable);
    for (size_t i = 0; i < MP_POLLS_ALONE; i++)
        poll_at(run, start + run->window * i / (MP_POLLS_ALONE - 1), subject);
    mp_sleep_until(end);
    run->subjects[subject].windows[MP_ALONE] = (struct mp_span){start, mp_now()};
}

/* The first subject comes last, since it may take the tracer's CPU. */
static void resume_all(struct mp_experiment_run *run)
{
    for (size_t i = run->threads.count; i-- > 0;)
        mp_resume(&run->threads.at[i].pausable);
    const uint64_t deadline = mp_now() + LONGEST_DELIVERY;
    mp_vec_each (thread, &run->threads)
        mp_release(&thread->pausable, deadline);
}

/*
 * A thread that takes turns with a subject on its CPU is paused from the start, or the subject
 * might not run at all. The others are paused when the first subject is to run alone.
 */
static bool pause_others(struct mp_experiment_run *run, bool early)
{
    struct mp_participant *threads = run->threads.at;
    for (size_t i = run->threads.count; i-- > 1;) {
        const bool in_the_way = i >= MP_SUBJECTS && (threads[i].cpu == threads[0].cpu ||
                                                     threads[i].cpu == threads[1].cpu);
        if (in_the_way == early && !mp_pause(&threads[i].pausable))
            return false;
    }
    return true;
}

/* The tracer keeps to the CPU of the subject that is paused, where it disturbs nothing. */
static bool take_turns(struct mp_experiment_run *run)
{
    struct mp_participant *threads = run->threads.at;
    run->subjects[1].paused_at = mp_now();
    if (!pause_others(run, false))
        return false;
    run_alone(run, 0);
    run->subjects[0].paused_at = mp_now();
    if (!mp_pause(&threads[0].pausable))
        return false;
    /* If it lost its CPU before it stopped, it would move to the other subject's for good. */
    while (!mp_pause_settle(&threads[0].pausable) &&
           mp_now() < run->subjects[0].paused_at + 2 * SETTLING)
        continue;
    mp_move_to(threads[0].cpu);
    mp_resume(&threads[1].pausable);
    run_alone(run, 1);
    return true;
}

static void run_together(struct mp_experiment_run *run)
{
    const uint64_t start = mp_now() + SETTLING;
    poll_at(run, start, MP_SUBJECTS);
    poll_at(run, start + run->window, MP_SUBJECTS);
    mp_sleep_until(start + run->window);
    mp_array_each (subject, run->subjects, MP_SUBJECTS)
        subject->windows[MP_TOGETHER] = (struct mp_span){start, mp_now()};
}

static void for_samplers(struct mp_experiment_run *run, void (*act)(struct mp_thread_sampler *))
{
    mp_array_each (subject, run->subjects, MP_SUBJECTS)
        if (subject->opened)
            act(&subject->sampler);
}

static void conduct(void *context)
{
    struct mp_experiment_run *run = context;
    run->span.start = mp_now();
    for_samplers(run, mp_thread_sampler_start);
    const bool paused = pause_others(run, true);
    if (paused)
        run_together(run);
    run->outcome = paused && take_turns(run) ? MP_EXPERIMENT_RAN : MP_EXPERIMENT_FORBIDDEN;
    for_samplers(run, mp_thread_sampler_stop);
    resume_all(run);
    run->span.end = mp_now();
}

static void reap_ended(void *context)
{
    const struct mp_experiment_run *run = context;
    mp_vec_each (thread, &run->threads)
        mp_reap_if_ended(&thread->pausable);
}

void mp_experiment_run(struct mp_experiment_run *run)
{
    prepare(run);
    run->span = (struct mp_span){mp_now(), mp_now()};
    const struct mp_tracer_job job = {
        conduct, reap_ended, run, 2 * run->window * MP_EXPERIMENT_WINDOWS, run->threads.at[1].cpu};
    if (!run->outcome && !mp_run_tracer(&job))
        run->outcome = MP_EXPERIMENT_NO_MEANS;
}

void mp_experiment_run_deinit(struct mp_experiment_run *run)
{
    for_samplers(run, mp_thread_sampler_close);
    mp_array_each (thread, run->threads.at, run->prepared)
        mp_pausable_deinit(&thread->pausable);
    mp_vec_deinit(&run->threads);
}
