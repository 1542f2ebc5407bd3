#include "record/perf/session.h"

#include "record/perf/kernel.h"
#include "record/perf/negotiate.h"
#include "record/perf/refusal.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { DEFAULT_RING_BYTES = 512 << 10, THREAD_RING_BYTES = 32 << 10, SPARE_DESCRIPTORS = 256 };
enum { DEFAULT_AUX_BYTES = 4 << 20, LEAST_AUX_PAGES = 2, MAX_RESCANS = 8 };

struct thread_entry {
    uint64_t tid;
    bool open;
};

struct owner {
    uint64_t tid, cpu_and_event, id;
};

/* The call that failed. */
struct attempt {
    int cause;
    size_t event;
    bool mapping;
};

static struct attempt attach_ring(struct mp_session *session, int fd, uint64_t key, bool traces)
{
    struct mp_ring_entry *entry = mp_table_get(&session->rings, &key);
    if (entry->ring.control)
        return (struct attempt){
            mp_kernel_ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, (unsigned long)entry->fd) ? errno : 0};
    if (!mp_ring_map(&entry->ring, fd, session->ring_pages) ||
        (traces && !mp_ring_map_aux(&entry->ring, fd, session->aux_pages, session->snapshots)))
        return (struct attempt){errno, .mapping = true};
    entry->fd = fd;
    epoll_ctl(session->poller, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return (struct attempt){0};
}

static struct perf_event_attr attr_for(const struct mp_session *session, size_t index)
{
    const struct mp_planned *event = &session->plan->events.at[index];
    struct perf_event_attr attr = event->attr;
    bool leads = event->leader == index;
    attr.disabled = leads && !session->enabled;
    attr.enable_on_exec =
        attr.disabled && session->target->at_exec && session->layout != MP_LAYOUT_CPUS;
    attr.inherit = session->layout == MP_LAYOUT_INHERITED && session->target->pids.count;
    if (event->role == MP_ROLE_TRACE) {
        size_t most = session->aux_pages * (size_t)getpagesize() / 4;
        attr.aux_watermark =
            session->snapshots
                ? 0
                : (uint32_t)(attr.aux_watermark ? MP_MIN(attr.aux_watermark, most) : most);
    }
    return attr;
}

static struct attempt open_place(struct mp_session *session, int tid, int cpu)
{
    const struct mp_plan *plan = session->plan;
    bool in_cgroup = session->target->cgroup >= 0 && tid < 0;
    int leader = -1;
    for (size_t i = 0; i < plan->events.count; i++) {
        const struct mp_planned *event = &plan->events.at[i];
        if ((cpu >= 0 && event->some_cpus && !mp_cpuset_has(&event->cpus, (uint32_t)cpu)) ||
            (event->role == MP_ROLE_BURST && session->enabled) || event->dropped)
            continue;
        struct perf_event_attr attr = attr_for(session, i);
        int fd =
            mp_kernel_open(&attr, in_cgroup ? session->target->cgroup : tid, cpu,
                           event->leader == i ? -1 : leader, in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
        if (fd < 0)
            return (struct attempt){errno, i};
        leader = event->leader == i ? fd : leader;
        mp_vec_push(&session->opened, {fd, (uint32_t)i, (uint32_t)tid});
        uint64_t id = 0;
        mp_kernel_ioctl(fd, PERF_EVENT_IOC_ID, (unsigned long)&id);
        mp_events_add_id(&session->events, id, i);
        struct attempt attempt = attach_ring(session, fd, (uint64_t)(cpu >= 0 ? cpu : tid),
                                             event->role == MP_ROLE_TRACE);
        if (attempt.cause)
            return attempt;
    }
    return (struct attempt){0};
}

static struct attempt open_thread(struct mp_session *session, int tid)
{
    if (session->layout == MP_LAYOUT_THREADS)
        return open_place(session, tid, -1);
    struct attempt attempt = {0};
    for (int cpu = 0; cpu < MP_MAX_CPUS && !attempt.cause; cpu++) {
        if (mp_cpuset_has(&session->target->cpus, (uint32_t)cpu))
            attempt = open_place(session, tid, cpu);
        if (attempt.cause == ENODEV && tid < 0) /* it has just gone offline */
            attempt.cause = 0;
    }
    return attempt;
}

/* Threads may start while we open the others, so look again until there is no new one. */
static struct attempt open_threads(struct mp_session *session)
{
    for (size_t scan = 0, known = SIZE_MAX; scan < MAX_RESCANS && known != session->threads.count;
         scan++) {
        MP_AUTOVEC mp_ids tids = {0};
        known = session->threads.count;
        mp_target_threads(session->target, &tids);
        mp_vec_each (tid, &tids) {
            struct thread_entry *thread = mp_table_get(&session->threads, MP_KEY(*tid));
            if (thread->open)
                continue;
            thread->open = true;
            session->doubled |= scan > 0;
            struct attempt attempt = open_thread(session, (int)*tid);
            if (attempt.cause && attempt.cause != ESRCH)
                return attempt;
        }
    }
    return (struct attempt){session->opened.count ? 0 : ESRCH};
}

static void close_all(struct mp_session *session)
{
    mp_table_each (struct mp_ring_entry, entry, &session->rings)
        mp_ring_unmap(&entry->ring);
    mp_vec_each (opened, &session->opened)
        mp_close(&opened->fd);
    mp_vec_deinit(&session->opened);
    mp_table_deinit(&session->rings);
    mp_table_deinit(&session->threads);
    mp_events_deinit(&session->events);
    session->events = (struct mp_events){0};
}

static struct attempt open_all(struct mp_session *session)
{
    close_all(session);
    mp_vec_each (event, &session->plan->events)
        mp_events_add(&session->events, &event->attr);
    return session->layout == MP_LAYOUT_CPUS ? open_thread(session, -1) : open_threads(session);
}

static bool descriptors_suffice(const struct mp_session *session)
{
    MP_AUTOVEC mp_ids tids = {0};
    mp_target_threads(session->target, &tids);
    size_t per_thread = 0;
    mp_vec_each (event, &session->plan->events)
        per_thread += mp_cpuset_count(event->some_cpus ? &event->cpus : &session->target->cpus);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    return tids.count * per_thread + MP_MIN(SPARE_DESCRIPTORS, limit.rlim_cur / 4) <=
           limit.rlim_cur;
}

static bool drop_burst(struct mp_plan *plan)
{
    bool has_burst = plan->events.at[plan->events.count - 1].role == MP_ROLE_BURST;
    plan->events.count -= has_burst;
    return has_burst;
}

static bool use_thread_layout(struct mp_session *session)
{
    if (session->layout != MP_LAYOUT_INHERITED || session->target->at_exec)
        return false;
    session->layout = MP_LAYOUT_THREADS;
    session->ring_pages =
        MP_MIN(session->ring_pages, MP_MAX(THREAD_RING_BYTES / (size_t)getpagesize(), 1));
    mp_plan_remark(
        session->plan,
        "there are too few descriptors for an event per thread and CPU, so "
        "each new thread is picked up a few milliseconds late. Raise ulimit -Hn to avoid that.");
    return true;
}

static bool step_down(struct mp_session *session, const struct attempt *attempt)
{
    if (attempt->mapping) {
        size_t least = session->plan->events.at[0].attr.sample_stack_user > 1024 ? 8 : 1;
        bool aux = session->aux_pages > MP_MAX(session->ring_pages, LEAST_AUX_PAGES);
        if ((attempt->cause != EPERM && attempt->cause != ENOMEM) ||
            (!aux && session->ring_pages <= least))
            return false;
        *(aux ? &session->aux_pages : &session->ring_pages) /= 2;
        return true;
    }
    return attempt->cause == EMFILE && (drop_burst(session->plan) || use_thread_layout(session));
}

static int first_cpu(const struct mp_session *session, const struct mp_planned *event)
{
    for (uint32_t cpu = 0; cpu < MP_MAX_CPUS; cpu++)
        if (mp_cpuset_has(&session->target->cpus, cpu) &&
            (!event->some_cpus || mp_cpuset_has(&event->cpus, cpu)))
            return (int)cpu;
    return -1;
}

/* Opens each event once and closes it. For a task we take ourselves, since the target's may end. */
static int rehearse(void *context, size_t *refused)
{
    struct mp_session *session = context;
    const struct mp_plan *plan = session->plan;
    MP_AUTOFREE int *fds = mp_zalloc(plan->events.count, sizeof(*fds));
    bool cpu_wide = session->target->whole_cpus || plan->events.at[0].cpu_wide;
    session->layout = cpu_wide ? MP_LAYOUT_CPUS : MP_LAYOUT_INHERITED;
    int cause = 0;
    for (size_t i = 0; i < plan->events.count; i++) {
        const struct mp_planned *event = &plan->events.at[i];
        struct perf_event_attr attr = attr_for(session, i);
        int cpu = first_cpu(session, event);
        fds[i] = -1;
        if (cause || event->dropped || cpu < 0)
            continue;
        fds[i] = mp_kernel_open(&attr, cpu_wide ? -1 : 0, cpu,
                                event->leader == i ? -1 : fds[event->leader], 0);
        cause = fds[i] < 0 ? errno : 0;
        *refused = i;
    }
    for (size_t i = 0; i < plan->events.count; i++)
        mp_close(&fds[i]);
    return cause;
}

static void remove_dropped(struct mp_plan *plan)
{
    size_t kept = 0;
    for (size_t i = 0; i < plan->events.count; i++) {
        plan->events.at[i].leader -= i - kept;
        if (!plan->events.at[i].dropped)
            plan->events.at[kept++] = plan->events.at[i];
    }
    plan->events.count = kept;
}

static size_t default_ring_bytes(const struct mp_plan *plan)
{
    bool stacks = plan->events.at[plan->events.count - 1].attr.sample_type & PERF_SAMPLE_CALLCHAIN;
    return stacks ? (size_t)4 * DEFAULT_RING_BYTES : DEFAULT_RING_BYTES;
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

struct mp_error *mp_session_init(struct mp_session *session, struct mp_plan *plan,
                                 const struct mp_target *target,
                                 const struct mp_record_options *options)
{
    size_t page = (size_t)getpagesize(), ring_pages = options->ring_pages;
    size_t aux_pages =
        options->aux_pages ? MP_MAX(options->aux_pages, LEAST_AUX_PAGES) : DEFAULT_AUX_BYTES / page;
    raise_descriptor_limit();
    *session =
        (struct mp_session){.plan = plan,
                            .target = target,
                            .ring_pages = ring_pages ? ring_pages : default_ring_bytes(plan) / page,
                            .aux_pages = plan->engine->trace ? aux_pages : 0,
                            .snapshots = options->snapshots,
                            .poller = epoll_create1(EPOLL_CLOEXEC),
                            .rings = MP_TABLE(struct mp_ring_entry, 1),
                            .threads = MP_TABLE(struct thread_entry, 1),
                            .owners = MP_TABLE(struct owner, 2)};
    size_t refused = 0;
    session->refusal = mp_negotiate(plan, rehearse, session, &refused);
    if (session->refusal)
        return mp_refusal(plan, target, refused, session->refusal, false);
    remove_dropped(plan);
    session->layout =
        target->whole_cpus || plan->events.at[0].cpu_wide ? MP_LAYOUT_CPUS : MP_LAYOUT_INHERITED;
    while (session->layout != MP_LAYOUT_CPUS && !descriptors_suffice(session) &&
           (drop_burst(plan) || use_thread_layout(session)))
        continue;
    bool shrunk = false;
    for (struct attempt attempt; (attempt = open_all(session)).cause; shrunk |= attempt.mapping) {
        if (step_down(session, &attempt))
            continue;
        session->refusal = attempt.cause;
        session->ring_refused = attempt.mapping;
        close_all(session);
        return mp_refusal(plan, target, attempt.event, attempt.cause, attempt.mapping);
    }
    if (shrunk &&
        (ring_pages || options->aux_pages || session->ring_pages * page < DEFAULT_RING_BYTES))
        mp_plan_remark(
            plan,
            "the limit on locked memory leaves %zu KiB for each buffer, so samples may be lost. "
            "Raise ulimit -l or kernel.perf_event_mlock_kb.",
            MP_MAX(session->ring_pages, session->aux_pages) * page >> 10);
    return plan->engine->trace ? mp_session_find_clock(session) : NULL;
}

void mp_session_deinit(struct mp_session *session)
{
    if (!session->plan)
        return;
    close_all(session);
    mp_table_deinit(&session->owners);
    mp_vec_deinit(&session->staged);
    mp_vec_deinit(&session->spare);
    mp_close(&session->poller);
    session->plan = NULL;
}

void mp_session_enable(struct mp_session *session, bool enable)
{
    bool by_exec = session->target->at_exec && session->layout != MP_LAYOUT_CPUS;
    session->enabled = enable;
    mp_vec_each (opened, &session->opened)
        if (session->plan->events.at[opened->event].leader == opened->event && !(enable && by_exec))
            mp_kernel_ioctl(opened->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void mp_session_enable_role(struct mp_session *session, enum mp_role role, bool enable)
{
    mp_vec_each (opened, &session->opened)
        if (session->plan->events.at[opened->event].role == role)
            mp_kernel_ioctl(opened->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void close_thread(struct mp_session *session, uint32_t tid)
{
    struct mp_ring_entry *entry = mp_table_find(&session->rings, MP_KEY(tid));
    if (entry)
        mp_ring_unmap(&entry->ring);
    size_t kept = 0;
    mp_vec_each (opened, &session->opened) {
        if (opened->tid == tid)
            close(opened->fd);
        else
            session->opened.at[kept++] = *opened;
    }
    session->opened.count = kept;
}

void mp_session_follow(struct mp_session *session, uint32_t tid, bool alive)
{
    if (session->layout != MP_LAYOUT_THREADS || !session->target->pids.count)
        return;
    struct thread_entry *thread = mp_table_get(&session->threads, MP_KEY(tid));
    if (thread->open == alive)
        return;
    thread->open = alive;
    int cause = alive ? open_thread(session, (int)tid).cause : 0;
    if (cause && cause != ESRCH)
        mp_plan_remark(session->plan,
                       "some new threads were not sampled: %s. Raise ulimit -Hn and ulimit -l.",
                       strerror(cause));
    if (!alive || cause)
        close_thread(session, tid);
}

struct staged {
    uint64_t time;
    size_t offset;
};

static int by_time(const void *left, const void *right)
{
    const struct staged *a = left, *b = right;
    return a->time != b->time ? MP_COMPARE(a->time, b->time) : MP_COMPARE(a->offset, b->offset);
}

/* Of two events that sample one thread on one CPU, the first to speak is the one heard. */
static bool is_double(struct mp_session *session, const uint8_t *bytes,
                      const struct mp_sample *sample)
{
    struct owner *owner = mp_table_get(
        &session->owners, MP_KEY(sample->tid, (uint64_t)sample->cpu << 32 | sample->event));
    uint64_t id = mp_word_at(bytes + MP_RECORD_HEADER_SIZE, false);
    if (!owner->id)
        owner->id = id;
    return owner->id != id;
}

static bool is_heard(struct mp_session *session, const uint8_t *bytes,
                     const struct mp_sample *sample)
{
    /* A thread's own event follows it to every CPU. */
    if (session->layout == MP_LAYOUT_THREADS && !mp_cpuset_has(&session->target->cpus, sample->cpu))
        return false;
    return !session->doubled || !is_double(session, bytes, sample);
}

void mp_session_drain(struct mp_session *session, uint64_t horizon,
                      void (*take)(void *context, const uint8_t *bytes, struct mp_record *record),
                      void *context)
{
    struct epoll_event ready[64];
    while (epoll_wait(session->poller, ready, MP_COUNT(ready), 0) == MP_COUNT(ready))
        continue;
    mp_table_each (struct mp_ring_entry, entry, &session->rings)
        if (entry->ring.control)
            mp_ring_drain(&entry->ring, &session->staged);
    const mp_bytes all = session->staged;
    MP_AUTOVEC MP_VEC(struct staged) order = {0};
    session->staged = session->spare;
    session->staged.count = 0;
    session->spare = all;
    for (size_t offset = 0, size; offset + MP_RECORD_HEADER_SIZE <= all.count; offset += size) {
        size = mp_record_header(all.at + offset, false).size;
        if (size < MP_RECORD_HEADER_SIZE || size > all.count - offset)
            break;
        mp_vec_push(&order, {mp_record_time(&session->events, all.at + offset), offset});
    }
    mp_vec_sort(&order, by_time);
    struct mp_record record = {0};
    mp_vec_each (entry, &order) {
        const uint8_t *bytes = all.at + entry->offset;
        if (entry->time > horizon) {
            mp_put(&session->staged, bytes, mp_record_header(bytes, false).size);
            continue;
        }
        mp_record_parse(&session->events, bytes, &record);
        if (record.kind != MP_RECORD_SAMPLE || is_heard(session, bytes, &record.sample))
            take(context, bytes, &record);
    }
}

uint64_t mp_session_lost(const struct mp_session *session)
{
    uint64_t lost = 0, values[2];
    mp_vec_each (opened, &session->opened)
        if (mp_kernel_read(opened->fd, values, sizeof(values)) == sizeof(values))
            lost += values[1];
    return lost;
}
