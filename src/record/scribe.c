#include "record/scribe.h"

#include "base/clock.h"
#include "record/cache.h"
#include "record/refusal.h"

#include <unistd.h>

enum { BURST_SAMPLES = 640 };

struct thread {
    uint64_t tid, started_at; /* 0 once it has ended */
};

struct announced {
    uint64_t path;
    const struct mp_binary *binary;
};

struct mp_error *mp_scribe_init(struct mp_scribe *scribe, const struct mp_record_options *options,
                                struct mp_session *session, int fd, const char *name, bool pipe)
{
    const struct mp_plan *plan = session->plan;
    *scribe = (struct mp_scribe){.options = options,
                                 .session = session,
                                 .threads = MP_TABLE(struct thread, 1),
                                 .processes = MP_TABLE(uint64_t, 1),
                                 .own_pid = (uint32_t)getpid(),
                                 .introduced = MP_TABLE(uint64_t[2], 2),
                                 .announced = MP_TABLE(struct announced, 1),
                                 .physical = plan->engine->timer && !options->no_physical &&
                                             mp_privileged()};
    if (plan->events.at[plan->events.count - 1].role == MP_ROLE_BURST)
        scribe->burst_end = UINT64_MAX;
    mp_machine_init(&scribe->machine);
    scribe->machine.live = true;
    mp_inspector_init(&scribe->inspector, &scribe->machine);
    mp_blocks_init(&scribe->blocks, &scribe->inspector);
    MP_TRY(mp_describe_recording(scribe));
    mp_scout_init(&scribe->scout, &scribe->blocks, mp_topology_line_size(&scribe->header.topology));
    MP_TRY(mp_writer_init(&scribe->writer, fd, name, pipe, (int)options->compression,
                          &scribe->header));
    return plan->engine->trace ? mp_tracer_begin(scribe) : NULL;
}

void mp_scribe_deinit(struct mp_scribe *scribe)
{
    if (!scribe->session)
        return;
    mp_scout_deinit(&scribe->scout);
    mp_tracer_deinit(&scribe->tracer);
    mp_inspector_deinit(&scribe->inspector);
    mp_machine_deinit(&scribe->machine);
    mp_writer_deinit(&scribe->writer);
    mp_header_deinit(&scribe->header);
    mp_vec_deinit(&scribe->file_events);
    mp_table_deinit(&scribe->threads);
    mp_table_deinit(&scribe->announced);
    mp_table_deinit(&scribe->processes);
    mp_blocks_deinit(&scribe->blocks);
    mp_table_deinit(&scribe->introduced);
    mp_vec_deinit(&scribe->chain);
}

static void set_alive(struct mp_scribe *scribe, uint32_t tid, uint64_t time, bool alive)
{
    struct thread *thread = mp_table_get(&scribe->threads, MP_KEY(tid));
    if (thread->started_at && time > thread->started_at)
        scribe->thread_time += time - thread->started_at;
    thread->started_at = alive ? time : 0;
}

void mp_scribe_start(struct mp_scribe *scribe, uint64_t now)
{
    struct mp_session *session = scribe->session;
    MP_AUTOVEC mp_ids tids = {0};
    now += session->clock_offset;
    mp_target_threads(session->target, &tids);
    mp_vec_each (tid, &tids) {
        set_alive(scribe, *tid, now, true);
        if (session->layout == MP_LAYOUT_CPUS)
            mp_table_get(&scribe->processes, MP_KEY(mp_process_of(*tid)));
    }
    if (!session->plan->events.at[0].attr.exclude_kernel)
        mp_describe_kernel(now, &session->staged);
    if (!session->target->at_exec)
        mp_target_describe(session->target, now, &session->staged);
}

bool mp_scribe_is_alive(const struct mp_scribe *scribe, uint32_t tid)
{
    const struct thread *thread = mp_table_find(&scribe->threads, MP_KEY(tid));
    return thread && thread->started_at;
}

/* Whether a record is of the target. A process that it starts becomes part of it. */
static bool is_wanted(struct mp_scribe *scribe, const struct mp_record *record)
{
    const struct mp_target *target = scribe->session->target;
    if (scribe->session->layout != MP_LAYOUT_CPUS || target->whole_cpus)
        return true;
    switch (record->kind) {
    case MP_RECORD_SAMPLE: return mp_scribe_is_alive(scribe, record->sample.tid);
    case MP_RECORD_MMAP:
        return record->mapping.pid == UINT32_MAX ||
               mp_table_find(&scribe->processes, MP_KEY(record->mapping.pid));
    case MP_RECORD_FORK:
        return target->pids.count && mp_scribe_is_alive(scribe, record->task.parent_tid) &&
               mp_table_get(&scribe->processes, MP_KEY(record->task.pid));
    case MP_RECORD_COMM:
    case MP_RECORD_EXEC:
    case MP_RECORD_EXIT: return mp_table_find(&scribe->processes, MP_KEY(record->task.pid));
    default: return true;
    }
}

/* IBS samples every kind of operation, and in every mode. */
static bool is_asked_for(const struct mp_scribe *scribe, const struct mp_sample *sample)
{
    const struct mp_record_options *options = scribe->options;
    bool user = mp_sample_mode(sample) == PERF_RECORD_MISC_USER;
    return mp_source_classify(sample->data_src).op & (options->ops ? options->ops : MP_OP_MODIFY) &&
           !(user ? options->kernel_only : options->user_only);
}

static void take_fault(struct mp_scribe *scribe, struct mp_sample *sample, size_t event)
{
    struct mp_view view;
    mp_view_init(&view, &scribe->inspector, sample);
    mp_view_callers(&view, sample->extra.callers);
    mp_mark_used(&scribe->machine, view.space, sample->ip);
    sample->data_src = mp_source_encode(MP_OP_NONE, false);
    mp_sample_write(&scribe->writer.records, &scribe->header.events.list.at[event], event + 1,
                    sample);
}

static void take_sample(struct mp_scribe *scribe, struct mp_sample sample)
{
    const struct mp_plan *plan = scribe->session->plan;
    const struct mp_planned *planned = &plan->events.at[sample.event];
    mp_bytes *out = &scribe->writer.records;
    size_t event = scribe->file_events.at[sample.event];
    if (planned->role == MP_ROLE_FAULTS) {
        take_fault(scribe, &sample, event);
        return;
    }
    if (planned->role == MP_ROLE_LEADER ||
        (plan->engine->all_operations && !is_asked_for(scribe, &sample)))
        return;
    struct mp_view view;
    if (plan->engine->timer) {
        mp_view_init(&view, &scribe->inspector, &sample);
        mp_complete_timer_sample(scribe, &sample, &view);
    } else {
        mp_complete_hardware_sample(scribe, &sample);
    }
    mp_complete_names(scribe, &sample);
    if (planned->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
        mp_complete_call_chain(scribe, &sample, &scribe->chain);
    mp_complete_node(scribe, &sample);
    if (!scribe->options->no_probes && sample.pid != scribe->own_pid && sample.pid)
        mp_scout_sample(&scribe->scout, &sample, plan->engine->timer ? &view : NULL, out);
    mp_sample_write(out, &scribe->header.events.list.at[event], event + 1, &sample);
    scribe->tally.samples++;
}

/* The build-id goes before the mapping, so that a file that is cut short has it too. */
static void announce_binary(struct mp_scribe *scribe, const struct mp_mapping *mapping)
{
    struct mp_space *space = mp_machine_thread(&scribe->machine, mapping->pid, mapping->tid)->space;
    const struct mp_map *map = mp_machine_map(&scribe->machine, space, mapping->start);
    struct mp_binary *binary = map ? map->binary : NULL;
    if (!binary || !mp_binary_open(binary))
        return;
    struct announced *last = mp_table_get(&scribe->announced, MP_KEY((uintptr_t)binary->path));
    if (last->binary == binary)
        return;
    last->binary = binary;
    mp_bytes *out = &scribe->writer.records;
    if (binary->id.size == MP_CHECKSUM_SIZE) {
        mp_checksum_write(out, binary->path, &binary->id);
        return;
    }
    mp_build_id_write(out, MP_TYPE_BUILD_ID, binary->path, &binary->id);
}

static void take_record(void *context, const uint8_t *bytes, struct mp_record *record)
{
    struct mp_scribe *scribe = context;
    if (!is_wanted(scribe, record))
        return;
    if (record->kind == MP_RECORD_SAMPLE) {
        take_sample(scribe, record->sample);
        return;
    }
    if (record->kind == MP_RECORD_DAMAGED || !record->event)
        return;
    mp_machine_apply(&scribe->machine, record);
    if (scribe->session->plan->engine->trace)
        mp_tracer_take_record(scribe, record);
    switch (record->kind) {
    case MP_RECORD_MMAP: announce_binary(scribe, &record->mapping); break;
    case MP_RECORD_FORK:
    case MP_RECORD_EXIT:
        set_alive(scribe, record->task.tid, record->time, record->kind == MP_RECORD_FORK);
        mp_session_follow(scribe->session, record->task.tid, record->kind == MP_RECORD_FORK);
        __attribute__((fallthrough));
    case MP_RECORD_EXEC: mp_scout_forget_thread(&scribe->scout, record->task.tid); break;
    case MP_RECORD_LOST: scribe->tally.lost += record->count; break;
    case MP_RECORD_THROTTLE: scribe->tally.throttles++; break;
    default: break;
    }
    size_t event = scribe->file_events.at[record->event - scribe->session->events.list.at];
    mp_put(&scribe->writer.records, bytes, mp_record_header(bytes, false).size - sizeof(uint64_t));
    mp_put_u64(&scribe->writer.records, event + 1);
}

struct mp_error *mp_scribe_drain(struct mp_scribe *scribe, uint64_t now)
{
    mp_inspector_next_round(&scribe->inspector);
    if (scribe->session->plan->engine->trace) {
        mp_tracer_collect(scribe);
        now = now == UINT64_MAX ? now : mp_now() + scribe->session->clock_offset;
    }
    mp_session_drain(scribe->session, now, take_record, scribe);
    if (scribe->burst_end == UINT64_MAX && scribe->tally.samples >= BURST_SAMPLES) {
        mp_session_enable_role(scribe->session, MP_ROLE_BURST, false);
        scribe->burst_end = mp_now();
    }
    return mp_tracer_write(scribe);
}

/* The kernel reports a loss only with the next record that fits, and the last has no next. */
static void add_final_loss(struct mp_scribe *scribe, uint64_t now)
{
    uint64_t lost = mp_session_lost(scribe->session);
    if (lost <= scribe->tally.lost)
        return;
    mp_bytes *out = &scribe->writer.records;
    size_t start = mp_record_begin(out, PERF_RECORD_LOST, 0);
    mp_put(out, (uint64_t[]){1, lost - scribe->tally.lost}, 16);
    mp_put_trailer(out, 0, 0, now);
    mp_record_end(out, start);
    scribe->tally.lost = lost;
}

static void keep_binaries(struct mp_scribe *scribe)
{
    const char *cache = scribe->options->cache;
    mp_table_each (struct mp_binary_entry, entry, &scribe->machine.binaries) {
        const struct mp_binary *binary = entry->binary;
        if (cache && binary->used && binary->bytes && !mp_is_hook(binary) &&
            !mp_cache_binary(cache, binary)) {
            scribe->options->tell(
                "cannot keep the binaries in %s: %m. Names will be lost when they are rebuilt.",
                cache);
            return;
        }
    }
}

struct mp_error *mp_scribe_finish(struct mp_scribe *scribe, uint64_t now, struct mp_run *run)
{
    now += scribe->session->clock_offset;
    scribe->tracer.snapshot_wanted |=
        scribe->options->snapshot_at_end || !scribe->tracer.snapshot_taken;
    MP_TRY(mp_scribe_drain(scribe, UINT64_MAX));
    add_final_loss(scribe, now);
    for (size_t i = 0; i < scribe->threads.count; i++)
        set_alive(scribe, (uint32_t)((struct thread *)mp_table_at(&scribe->threads, i))->tid, now,
                  false);
    run->thread_time = scribe->session->target->whole_cpus ? 0 : scribe->thread_time;
    run->probing = scribe->session->plan->engine->trace ? MP_PROBING_UNKNOWN
                   : scribe->options->no_probes         ? MP_PROBING_OFF
                                                        : scribe->scout.prober.status;
    mp_note_write(&scribe->writer.records, MP_NOTE_RUN, now, run, sizeof(*run));
    mp_table_each (struct announced, last, &scribe->announced)
        if (last->binary->id.size != MP_CHECKSUM_SIZE)
            mp_vec_push(&scribe->header.build_ids, {last->binary->path, last->binary->id});
    MP_TRY(mp_writer_finish(&scribe->writer));
    keep_binaries(scribe);
    return NULL;
}
