#include "record/pipeline.h"

#include "base/clock.h"
#include "record/build_id_cache.h"
#include "record/privilege.h"
#include "record/synthesize.h"

#include <unistd.h>

enum { BURST_SAMPLES = 640 };

struct thread {
    uint64_t tid, started_at; /* 0 once it has ended */
};

struct announced {
    uint64_t path;
    const struct mp_binary *binary;
};

struct mp_error *mp_pipeline_init(struct mp_pipeline *pipeline,
                                  const struct mp_record_options *options,
                                  struct mp_session *session, int fd, const char *name, bool pipe)
{
    const struct mp_plan *plan = session->plan;
    *pipeline = (struct mp_pipeline){.options = options,
                                     .session = session,
                                     .threads = MP_TABLE(struct thread, 1),
                                     .processes = MP_TABLE(uint64_t, 1),
                                     .own_pid = (uint32_t)getpid(),
                                     .introduced = MP_TABLE(uint64_t[2], 2),
                                     .announced = MP_TABLE(struct announced, 1),
                                     .physical = plan->engine->timer && !options->no_physical &&
                                                 mp_privileged()};
    if (plan->events.at[plan->events.count - 1].role == MP_ROLE_BURST)
        pipeline->burst_end = UINT64_MAX;
    mp_machine_init(&pipeline->machine);
    pipeline->machine.live = true;
    mp_inspector_init(&pipeline->inspector, &pipeline->machine);
    mp_blocks_init(&pipeline->blocks, &pipeline->inspector);
    MP_TRY(mp_describe_recording(pipeline));
    mp_probe_scheduler_init(&pipeline->scheduler, &pipeline->blocks,
                            mp_topology_line_size(&pipeline->header.topology));
    MP_TRY(mp_writer_init(&pipeline->writer, fd, name, pipe, (int)options->compression,
                          &pipeline->header));
    return plan->engine->trace ? mp_tracer_begin(pipeline) : NULL;
}

void mp_pipeline_deinit(struct mp_pipeline *pipeline)
{
    if (!pipeline->session)
        return;
    mp_probe_scheduler_deinit(&pipeline->scheduler);
    mp_tracer_deinit(&pipeline->tracer);
    mp_inspector_deinit(&pipeline->inspector);
    mp_machine_deinit(&pipeline->machine);
    mp_writer_deinit(&pipeline->writer);
    mp_header_deinit(&pipeline->header);
    mp_vec_deinit(&pipeline->file_events);
    mp_table_deinit(&pipeline->threads);
    mp_table_deinit(&pipeline->announced);
    mp_table_deinit(&pipeline->processes);
    mp_blocks_deinit(&pipeline->blocks);
    mp_table_deinit(&pipeline->introduced);
    mp_vec_deinit(&pipeline->chain);
}

static void set_alive(struct mp_pipeline *pipeline, uint32_t tid, uint64_t time, bool alive)
{
    struct thread *thread = mp_table_get(&pipeline->threads, MP_KEY(tid));
    if (thread->started_at && time > thread->started_at)
        pipeline->thread_time += time - thread->started_at;
    thread->started_at = alive ? time : 0;
}

void mp_pipeline_start(struct mp_pipeline *pipeline, uint64_t now)
{
    struct mp_session *session = pipeline->session;
    MP_AUTOVEC mp_ids tids = {0};
    now += session->clock_offset;
    mp_target_threads(session->target, &tids);
    mp_vec_each (tid, &tids) {
        set_alive(pipeline, *tid, now, true);
        if (session->layout == MP_LAYOUT_CPUS)
            mp_table_get(&pipeline->processes, MP_KEY(mp_process_of(*tid)));
    }
    if (!session->plan->events.at[0].attr.exclude_kernel)
        mp_synthesize_kernel_map(&session->staged, now);
    if (!session->target->at_exec)
        mp_synthesize_processes(&session->staged, session->target, now);
}

bool mp_pipeline_is_alive(const struct mp_pipeline *pipeline, uint32_t tid)
{
    const struct thread *thread = mp_table_find(&pipeline->threads, MP_KEY(tid));
    return thread && thread->started_at;
}

/* Whether a record is of the target. A process that it starts becomes part of it. */
static bool is_wanted(struct mp_pipeline *pipeline, const struct mp_record *record)
{
    const struct mp_target *target = pipeline->session->target;
    if (pipeline->session->layout != MP_LAYOUT_CPUS || target->whole_cpus)
        return true;
    switch (record->kind) {
    case MP_RECORD_SAMPLE: return mp_pipeline_is_alive(pipeline, record->sample.tid);
    case MP_RECORD_MMAP:
        return record->mapping.pid == UINT32_MAX ||
               mp_table_find(&pipeline->processes, MP_KEY(record->mapping.pid));
    case MP_RECORD_FORK:
        return target->pids.count && mp_pipeline_is_alive(pipeline, record->task.parent_tid) &&
               mp_table_get(&pipeline->processes, MP_KEY(record->task.pid));
    case MP_RECORD_COMM:
    case MP_RECORD_EXEC:
    case MP_RECORD_EXIT: return mp_table_find(&pipeline->processes, MP_KEY(record->task.pid));
    default: return true;
    }
}

/* IBS samples every kind of operation, and in every mode. */
static bool is_asked_for(const struct mp_pipeline *pipeline, const struct mp_sample *sample)
{
    const struct mp_record_options *options = pipeline->options;
    bool user = mp_sample_mode(sample) == PERF_RECORD_MISC_USER;
    return mp_source_classify(sample->data_src).op & (options->ops ? options->ops : MP_OP_MODIFY) &&
           !(user ? options->kernel_only : options->user_only);
}

static void take_fault(struct mp_pipeline *pipeline, struct mp_sample *sample, size_t event)
{
    struct mp_view view;
    mp_view_init(&view, &pipeline->inspector, sample);
    mp_view_callers(&view, sample->extra.callers);
    mp_mark_used(&pipeline->machine, view.space, sample->ip);
    sample->data_src = mp_source_encode(MP_OP_NONE, false);
    mp_sample_write(&pipeline->writer.records, &pipeline->header.events.list.at[event], event + 1,
                    sample);
}

static void take_sample(struct mp_pipeline *pipeline, struct mp_sample sample)
{
    const struct mp_plan *plan = pipeline->session->plan;
    const struct mp_planned *planned = &plan->events.at[sample.event];
    mp_bytes *out = &pipeline->writer.records;
    size_t event = pipeline->file_events.at[sample.event];
    if (planned->role == MP_ROLE_FAULTS) {
        take_fault(pipeline, &sample, event);
        return;
    }
    if (planned->role == MP_ROLE_LEADER ||
        (plan->engine->all_operations && !is_asked_for(pipeline, &sample)))
        return;
    struct mp_view view;
    if (plan->engine->timer) {
        mp_view_init(&view, &pipeline->inspector, &sample);
        mp_complete_timer_sample(pipeline, &sample, &view);
    } else {
        mp_complete_hardware_sample(pipeline, &sample);
    }
    mp_complete_names(pipeline, &sample);
    if (planned->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
        mp_complete_call_chain(pipeline, &sample, &pipeline->chain);
    mp_complete_node(pipeline, &sample);
    if (!pipeline->options->no_probes && sample.pid != pipeline->own_pid && sample.pid)
        mp_probe_scheduler_sample(&pipeline->scheduler, &sample, plan->engine->timer ? &view : NULL,
                                  out);
    mp_sample_write(out, &pipeline->header.events.list.at[event], event + 1, &sample);
    pipeline->tally.samples++;
}

/* The build-id goes before the mapping, so that a file that is cut short has it too. */
static void announce_binary(struct mp_pipeline *pipeline, const struct mp_mapping *mapping)
{
    struct mp_space *space =
        mp_machine_thread(&pipeline->machine, mapping->pid, mapping->tid)->space;
    const struct mp_map *map = mp_machine_map(&pipeline->machine, space, mapping->start);
    struct mp_binary *binary = map ? map->binary : NULL;
    if (!binary || !mp_binary_open(binary))
        return;
    struct announced *last = mp_table_get(&pipeline->announced, MP_KEY((uintptr_t)binary->path));
    if (last->binary == binary)
        return;
    last->binary = binary;
    mp_bytes *out = &pipeline->writer.records;
    if (binary->id.size == MP_CHECKSUM_SIZE) {
        mp_checksum_write(out, binary->path, &binary->id);
        return;
    }
    mp_build_id_write(out, MP_TYPE_BUILD_ID, binary->path, &binary->id);
}

static void take_record(void *context, const uint8_t *bytes, struct mp_record *record)
{
    struct mp_pipeline *pipeline = context;
    if (!is_wanted(pipeline, record))
        return;
    if (record->kind == MP_RECORD_SAMPLE) {
        take_sample(pipeline, record->sample);
        return;
    }
    if (record->kind == MP_RECORD_DAMAGED || !record->event)
        return;
    mp_machine_apply(&pipeline->machine, record);
    if (pipeline->session->plan->engine->trace)
        mp_tracer_take_record(pipeline, record);
    switch (record->kind) {
    case MP_RECORD_MMAP: announce_binary(pipeline, &record->mapping); break;
    case MP_RECORD_FORK:
    case MP_RECORD_EXIT:
        set_alive(pipeline, record->task.tid, record->time, record->kind == MP_RECORD_FORK);
        mp_session_follow(pipeline->session, record->task.tid, record->kind == MP_RECORD_FORK);
        __attribute__((fallthrough));
    case MP_RECORD_EXEC:
        mp_probe_scheduler_forget_thread(&pipeline->scheduler, record->task.tid);
        break;
    case MP_RECORD_LOST: pipeline->tally.lost += record->count; break;
    case MP_RECORD_THROTTLE: pipeline->tally.throttles++; break;
    default: break;
    }
    size_t event = pipeline->file_events.at[record->event - pipeline->session->events.list.at];
    mp_put(&pipeline->writer.records, bytes,
           mp_record_header(bytes, false).size - sizeof(uint64_t));
    mp_put_u64(&pipeline->writer.records, event + 1);
}

struct mp_error *mp_pipeline_drain(struct mp_pipeline *pipeline, uint64_t now)
{
    mp_inspector_next_round(&pipeline->inspector);
    if (pipeline->session->plan->engine->trace) {
        mp_tracer_collect(pipeline);
        now = now == UINT64_MAX ? now : mp_now() + pipeline->session->clock_offset;
    }
    mp_session_drain(pipeline->session, now, take_record, pipeline);
    if (pipeline->burst_end == UINT64_MAX && pipeline->tally.samples >= BURST_SAMPLES) {
        mp_session_enable_role(pipeline->session, MP_ROLE_BURST, false);
        pipeline->burst_end = mp_now();
    }
    return mp_tracer_write(pipeline);
}

/* The kernel reports a loss only with the next record that fits, and the last has no next. */
static void add_final_loss(struct mp_pipeline *pipeline, uint64_t now)
{
    uint64_t lost = mp_session_lost(pipeline->session);
    if (lost <= pipeline->tally.lost)
        return;
    mp_synthesize_lost(&pipeline->writer.records, lost - pipeline->tally.lost, now);
    pipeline->tally.lost = lost;
}

static void keep_binaries(struct mp_pipeline *pipeline)
{
    const char *cache = pipeline->options->cache;
    mp_table_each (struct mp_binary_entry, entry, &pipeline->machine.binaries) {
        const struct mp_binary *binary = entry->binary;
        if (cache && binary->used && binary->bytes && !mp_is_hook(binary) &&
            !mp_cache_binary(cache, binary)) {
            pipeline->options->tell(
                "cannot keep the binaries in %s: %m. Names will be lost when they are rebuilt.",
                cache);
            return;
        }
    }
}

struct mp_error *mp_pipeline_finish(struct mp_pipeline *pipeline, uint64_t now, struct mp_run *run)
{
    now += pipeline->session->clock_offset;
    pipeline->tracer.snapshot_wanted |=
        pipeline->options->snapshot_at_end || !pipeline->tracer.snapshot_taken;
    MP_TRY(mp_pipeline_drain(pipeline, UINT64_MAX));
    add_final_loss(pipeline, now);
    for (size_t i = 0; i < pipeline->threads.count; i++)
        set_alive(pipeline, (uint32_t)((struct thread *)mp_table_at(&pipeline->threads, i))->tid,
                  now, false);
    run->thread_time = pipeline->session->target->whole_cpus ? 0 : pipeline->thread_time;
    run->probing = pipeline->session->plan->engine->trace ? MP_PROBING_UNKNOWN
                   : pipeline->options->no_probes         ? MP_PROBING_OFF
                                                          : pipeline->scheduler.prober.status;
    mp_note_write(&pipeline->writer.records, MP_NOTE_RUN, now, run, sizeof(*run));
    mp_table_each (struct announced, last, &pipeline->announced)
        if (last->binary->id.size != MP_CHECKSUM_SIZE)
            mp_vec_push(&pipeline->header.build_ids, {last->binary->path, last->binary->id});
    MP_TRY(mp_writer_finish(&pipeline->writer));
    keep_binaries(pipeline);
    return NULL;
}
