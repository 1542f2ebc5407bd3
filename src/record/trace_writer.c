#include "record/trace_writer.h"

#include "perfdata/trace/pt_info.h"
#include "perfdata/trace/spe_packets.h"
#include "record/perf/kernel.h"
#include "record/pipeline.h"

enum { PLACES_PER_NOTE = 4096 };

void mp_tracer_deinit(struct mp_tracer *tracer)
{
    mp_vec_each (piece, &tracer->pieces)
        mp_vec_deinit(&piece->bytes);
    mp_vec_deinit(&tracer->pieces);
    mp_vec_deinit(&tracer->newest);
    mp_schedule_deinit(&tracer->schedule);
}

static void put_info(mp_bytes *out, const struct mp_session *session)
{
    const struct mp_plan *plan = session->plan;
    const struct mp_trace_clock *clock = &session->clock;
    uint64_t words[MP_PT_WORDS] = {0};
    bool per_cpu = session->layout != MP_LAYOUT_THREADS;
    memcpy(words, plan->trace_info.at, plan->trace_info.count);
    if (plan->engine->trace == MP_TRACE_PT) {
        memcpy(&words[MP_PT_TIME_SHIFT], (uint64_t[]){clock->shift, clock->mult, clock->zero, 1},
               32);
        words[MP_PT_SWITCHES] *= per_cpu;
    }
    words[plan->engine->trace == MP_TRACE_PT ? MP_PT_PER_CPU : 1] = per_cpu;
    size_t start = mp_record_begin(out, MP_TYPE_AUXTRACE_INFO, 0);
    mp_put(out, (uint32_t[]){plan->engine->trace, 0}, 8);
    mp_put(out, words, plan->trace_info.count);
    mp_record_end(out, start);
}

struct mp_error *mp_tracer_begin(struct mp_pipeline *pipeline)
{
    const struct mp_session *session = pipeline->session;
    const struct mp_trace_clock *clock = &session->clock;
    const uint64_t *midrs = session->plan->midrs;
    mp_bytes *out = &pipeline->writer.records;
    pipeline->tracer.schedule.forgets = true;
    pipeline->blocks.backdates = true;
    pipeline->blocks.clock_offset = session->clock_offset;
    size_t start = mp_record_begin(out, MP_TYPE_TIME_CONV, 0);
    mp_put(out, (uint64_t[]){clock->shift, clock->mult, clock->zero, clock->cycles, clock->mask},
           40);
    mp_put(out, (uint8_t[]){1, clock->is_short}, 2);
    mp_record_end(out, start);
    put_info(out, session);
    for (uint64_t cpu = 0; midrs && cpu < MP_MAX_CPUS; cpu++)
        if (midrs[cpu])
            mp_note_write(out, MP_NOTE_CORE, 0, (uint64_t[]){cpu, midrs[cpu]}, 16);
    return mp_writer_flush_plain(&pipeline->writer);
}

void mp_tracer_collect(struct mp_pipeline *pipeline)
{
    struct mp_session *session = pipeline->session;
    struct mp_tracer *tracer = &pipeline->tracer;
    if (session->snapshots && !tracer->snapshot_wanted)
        return;
    if (session->snapshots) /* the head moves only when the hardware stops */
        mp_session_enable_role(session, MP_ROLE_TRACE, false);
    mp_table_each (struct mp_ring_entry, entry, &session->rings) {
        bool per_cpu = session->layout != MP_LAYOUT_THREADS;
        struct mp_trace_piece piece = {.reference = mp_kernel_counter(),
                                       .buffer = (uint32_t)mp_table_index(&session->rings, entry),
                                       .tid = per_cpu ? MP_NO_TASK : (uint32_t)entry->key,
                                       .cpu = per_cpu ? (uint32_t)entry->key : MP_NO_CPU};
        if (entry->ring.aux && session->snapshots)
            mp_ring_snapshot_aux(&entry->ring, &piece.bytes);
        else if (entry->ring.aux)
            piece.offset = mp_ring_drain_aux(&entry->ring, &piece.bytes);
        if (piece.bytes.count)
            mp_vec_push(&tracer->pieces, piece);
    }
    /* The kernel stops an event whose area is full, and does not start it again. */
    if (session->enabled && (tracer->pieces.count || session->snapshots))
        mp_session_enable_role(session, MP_ROLE_TRACE, true);
    tracer->snapshot_taken |= tracer->snapshot_wanted;
    tracer->snapshot_wanted = false;
}

void mp_tracer_take_record(struct mp_pipeline *pipeline, const struct mp_record *record)
{
    struct mp_session *session = pipeline->session;
    struct mp_cursor body = record->body;
    if (session->plan->engine->trace == MP_TRACE_SPE)
        mp_schedule_apply(&pipeline->tracer.schedule, record);
    else if (record->kind == MP_RECORD_MMAP) /* the flow may lead into any binary */
        mp_mark_used(
            &pipeline->machine,
            mp_machine_thread(&pipeline->machine, record->mapping.pid, record->mapping.tid)->space,
            record->mapping.start);
    mp_take(&body, 16);
    if (record->type != PERF_RECORD_AUX || !(mp_u64(&body) & PERF_AUX_FLAG_TRUNCATED))
        return;
    pipeline->tally.truncations++;
    if (session->enabled)
        mp_session_enable_role(session, MP_ROLE_TRACE, true);
}

static struct mp_trace_place find_place(struct mp_pipeline *pipeline,
                                        const struct mp_trace_piece *piece,
                                        const struct mp_spe_record *record)
{
    uint64_t time = mp_trace_time(&pipeline->session->clock, record->ticks);
    struct mp_who who =
        mp_schedule_who(&pipeline->tracer.schedule, piece->cpu, time, record->context, piece->tid);
    struct mp_sample sample = {.time = time,
                               .ip = record->ip,
                               .addr = record->addr,
                               .phys_addr = record->phys_addr,
                               .pid = who.pid,
                               .tid = who.tid,
                               .misc =
                                   record->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                               .extra.node = -1};
    /* Packets come late, and a thread that has ended is no way into its process. */
    if (!mp_pipeline_is_alive(pipeline, who.tid))
        sample.tid = who.pid;
    if (who.pid != MP_NO_TASK) {
        mp_complete_names(pipeline, &sample);
        mp_complete_node(pipeline, &sample);
    }
    return (struct mp_trace_place){(uint32_t)(record->end - piece->bytes.at), sample.extra.block,
                                   sample.extra.node};
}

/* The packets cannot be changed, so what is known of each access goes in notes after them. */
static void note_places(struct mp_pipeline *pipeline, const struct mp_trace_piece *piece)
{
    MP_AUTOVEC MP_VEC(struct mp_trace_place) places = {0};
    struct mp_cursor packets = mp_cursor(piece->bytes.at, piece->bytes.count, false);
    struct mp_spe_record record;
    mp_bytes *out = &pipeline->writer.records;
    while (pipeline->tracer.newest.count <= piece->buffer)
        mp_vec_push(&pipeline->tracer.newest, 0);
    const uint64_t seen =
        pipeline->session->snapshots ? pipeline->tracer.newest.at[piece->buffer] : 0;
    while (mp_spe_next(&packets, &record, &(struct mp_spe_damage){0})) {
        if (record.kind != MP_SPE_ACCESS || (seen && record.ticks <= seen))
            continue;
        pipeline->tracer.newest.at[piece->buffer] = record.ticks;
        pipeline->tally.samples++;
        struct mp_trace_place place = find_place(pipeline, piece, &record);
        if (place.block || place.node >= 0)
            mp_vec_push(&places, place);
    }
    for (size_t done = 0; done < places.count; done += PLACES_PER_NOTE) {
        size_t count = MP_MIN(places.count - done, PLACES_PER_NOTE);
        size_t start = mp_note_begin(out, MP_NOTE_PLACES, 0);
        mp_put_u32(out, (uint32_t)count);
        mp_put(out, places.at + done, count * sizeof(*places.at));
        mp_record_end(out, start);
    }
}

struct mp_error *mp_tracer_write(struct mp_pipeline *pipeline)
{
    struct mp_error *error = NULL;
    mp_vec_each (piece, &pipeline->tracer.pieces) {
        error = error ? error : mp_writer_put_trace(&pipeline->writer, piece);
        pipeline->tally.trace_bytes += piece->bytes.count;
        if (pipeline->session->plan->engine->trace == MP_TRACE_SPE)
            note_places(pipeline, piece);
        mp_vec_deinit(&piece->bytes);
    }
    pipeline->tracer.pieces.count = 0;
    return error;
}
