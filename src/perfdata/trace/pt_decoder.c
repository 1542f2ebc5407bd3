/*
 * Decodes an Intel PT trace into samples, with libipt. It follows the control flow through the
 * recorded code. Where it cannot, it still takes the events that the packets alone describe.
 */
#include "perfdata/trace/pt_info.h"
#include "perfdata/trace/pt_samples.h"

enum {
    PASS_THROUGH = 1,
    BRANCHES = 1 << 13,
    FLOW_EVENTS = 1 << MP_DECODED_INSTRUCTION | 1 << MP_DECODED_BRANCH |
                  1 << MP_DECODED_TRANSACTION | 1 << MP_DECODED_PTWRITE
};

/* A loop without a conditional branch emits no packets, so decoding it must stop at a limit. */
enum { LONGEST_SILENCE = 1 << 20 };

struct decoder {
    struct mp_pt_samples samples;
    const struct mp_traces *traces;
    struct mp_queue_cursor *cursor;
    struct pt_config config;
    size_t next_chunk;

    struct pt_insn_decoder *flow;
    int flow_status;
    /* `synchronised`: `flow` has found a PSB in this chunk. `fresh`: it did so in the last step. */
    bool synchronised, fresh;
    uint64_t sync_offset, events_since_sync, failed_at;
    uint64_t offset, silence;

    struct pt_query_decoder *query; /* reads events without the flow; runs first if it exists */
    int query_status;
    uint64_t query_sync, events_to_skip;
};

static unsigned prepare(struct mp_traces *traces)
{
    mp_traces_choose_event(traces, mp_trace_info(traces, MP_PT_PMU_TYPE));
    traces->snapshots = mp_trace_info(traces, MP_PT_SNAPSHOTS);
    traces->timed = traces->attr.config & mp_trace_info(traces, MP_PT_TSC_BIT);
    if (mp_trace_info(traces, MP_PT_TIME_VALID))
        traces->clock = (struct mp_trace_clock){mp_trace_info(traces, MP_PT_TIME_SHIFT),
                                                mp_trace_info(traces, MP_PT_TIME_MULT),
                                                mp_trace_info(traces, MP_PT_TIME_ZERO)};
    return traces->itrace.wanted & ~(1U << MP_DECODED_MEMORY);
}

static void configure(struct pt_config *config, const struct mp_traces *traces)
{
    uint64_t period_bits = mp_trace_info(traces, MP_PT_MTC_PERIOD_BITS);
    const char *cpuid = traces->header->cpuid;
    pt_config_init(config);
    if (period_bits)
        config->mtc_freq = (traces->attr.config & period_bits) >> __builtin_ctzll(period_bits) & 15;
    config->cpuid_0x15_ebx = (uint32_t)mp_trace_info(traces, MP_PT_CTC_NUMERATOR);
    config->cpuid_0x15_eax = (uint32_t)mp_trace_info(traces, MP_PT_CTC_DENOMINATOR);
    config->nom_freq = (uint8_t)mp_trace_info(traces, MP_PT_NOMINAL_RATIO);
    if (!cpuid || strncmp(cpuid, "GenuineIntel,", 13) != 0)
        return;
    char *rest;
    config->cpu.vendor = pcv_intel;
    config->cpu.family = (uint16_t)strtoul(cpuid + 13, &rest, 10);
    config->cpu.model = (uint8_t)strtoul(rest + (*rest == ','), &rest, 10);
    config->cpu.stepping = (uint8_t)strtoul(rest + (*rest == ','), &rest, 10);
    pt_cpu_errata(&config->errata, &config->cpu);
}

static void *create(struct mp_queue_cursor *cursor)
{
    const struct mp_traces *traces = cursor->decoding->traces;
    struct decoder *decoder = mp_zalloc(1, sizeof(*decoder));
    *decoder = (struct decoder){{traces, cursor}, traces, cursor};
    configure(&decoder->config, traces);
    return decoder;
}

static void destroy(void *context)
{
    struct decoder *decoder = context;
    pt_insn_free_decoder(decoder->flow);
    pt_qry_free_decoder(decoder->query);
    mp_vec_deinit(&decoder->samples.made);
    free(decoder);
}

static int read_code(uint8_t *to, size_t size, const struct pt_asid *asid, uint64_t ip,
                     void *context)
{
    (void)asid;
    struct decoder *decoder = context;
    const struct mp_code_source *code = &decoder->cursor->decoding->code;
    size_t got = code->read(code->context, mp_queue_thread(decoder->cursor, 0), ip, to, size);
    return got ? (int)got : -pte_nomap;
}

static size_t chunk_size(const struct decoder *decoder)
{
    return (size_t)(decoder->config.end - decoder->config.begin);
}

/* Starts reading the events in a part of the chunk that begins with a PSB, skipping `skipped`. */
static void open_query(struct decoder *decoder, uint64_t start, uint64_t end, uint64_t skipped)
{
    struct pt_config config = decoder->config;
    config.end = config.begin + end;
    config.begin += start;
    decoder->query = start < end ? pt_qry_alloc_decoder(&config) : NULL;
    decoder->query_status = -pte_nosync;
    decoder->query_sync = UINT64_MAX;
    decoder->events_to_skip = skipped;
}

static bool open_chunk(struct decoder *decoder)
{
    const struct mp_traces *traces = decoder->traces;
    struct mp_queue_cursor *cursor = decoder->cursor;
    if (decoder->next_chunk == cursor->queue->chunks.count)
        return false;
    const struct mp_chunk *chunk = &cursor->queue->chunks.at[decoder->next_chunk++];
    if (!mp_left(&chunk->packets))
        return true;
    if (decoder->config.begin && !chunk->in_sample && !traces->snapshots)
        mp_pt_break_off(&decoder->samples, MP_TRACED_GAP, 0);
    cursor->tid = chunk->tid;
    if (!traces->timed)
        mp_queue_reach(cursor, chunk->time);
    cursor->decoding->bytes += mp_left(&chunk->packets);
    decoder->config.begin = (uint8_t *)chunk->packets.at; /* libipt only reads them */
    decoder->config.end = (uint8_t *)chunk->packets.end;
    bool has_flow = (traces->attr.config & (PASS_THROUGH | BRANCHES)) != PASS_THROUGH;
    if (!has_flow || !(traces->itrace.wanted & (FLOW_EVENTS | 1 << MP_DECODED_ERROR))) {
        open_query(decoder, 0, chunk_size(decoder), 0);
        return true;
    }
    decoder->flow = pt_insn_alloc_decoder(&decoder->config);
    if (!decoder->flow)
        mp_out_of_memory();
    pt_image_set_callback(pt_insn_get_image(decoder->flow), read_code, decoder);
    decoder->synchronised = false;
    decoder->flow_status = -pte_nosync;
    return true;
}

static void report_failure(struct decoder *decoder, int status, uint64_t ip, uint64_t bytes)
{
    struct mp_trace_losses *losses = &decoder->cursor->decoding->losses;
    bool in_packets = status == -pte_bad_opc || status == -pte_bad_packet;
    losses->undecodable++;
    losses->undecodable_bytes += bytes;
    losses->without_code += status == -pte_nomap;
    mp_pt_break_off(&decoder->samples,
                    status == -pte_nomap ? MP_TRACED_NO_CODE
                    : in_packets         ? MP_TRACED_BAD_PACKET
                                         : MP_TRACED_MISMATCH,
                    ip);
}

static void step_query(struct decoder *decoder)
{
    struct pt_query_decoder *query = decoder->query;
    int status = decoder->query_status, taken;
    uint64_t ip, from = 0, to = 0;
    struct pt_event event;
    if (status < 0) {
        int failure = status;
        pt_qry_get_offset(query, &from);
        status = failure == -pte_eos ? failure : pt_qry_sync_forward(query, &ip);
        const struct pt_config *config = pt_qry_get_config(query);
        if (status == -pte_eos || pt_qry_get_sync_offset(query, &to) < 0)
            to = (uint64_t)(config->end - config->begin);
        /* While salvaging, the flow decoder has already counted this stretch as lost. */
        if (failure != -pte_eos && failure != -pte_nosync && !decoder->samples.salvaging)
            report_failure(decoder, failure, 0, to - MP_MIN(from, to));
        if (status == -pte_eos || to == decoder->query_sync) {
            pt_qry_free_decoder(query);
            decoder->query = NULL;
            decoder->samples.salvaging = false;
        }
        decoder->query_sync = to;
    } else if (status & pts_event_pending) {
        status = pt_qry_event(query, &event, sizeof(event));
        /* libipt leaves the time out of events that wait for their address. */
        if (status >= 0 && !event.has_tsc)
            event.has_tsc = pt_qry_time(query, &event.tsc, NULL, NULL) >= 0;
        if (status >= 0 && mp_pt_stands_alone(&event) && decoder->events_to_skip)
            decoder->events_to_skip--;
        else if (status >= 0 && !decoder->events_to_skip && mp_pt_stands_alone(&event))
            mp_pt_take_event(&decoder->samples, &event);
    } else {
        status = pt_qry_cond_branch(query, &taken);
        if (status == -pte_bad_query)
            status = pt_qry_indirect_branch(query, &ip);
    }
    decoder->query_status = status;
}

/* Resumes the flow at the next PSB. The query decoder first salvages the events before it. */
static void resume(struct decoder *decoder)
{
    const int failure = decoder->flow_status;
    uint64_t from = 0, to = chunk_size(decoder), found = 0;
    pt_insn_get_offset(decoder->flow, &from);
    int status = failure == -pte_eos ? failure : pt_insn_sync_forward(decoder->flow);
    bool moved = status != -pte_eos && pt_insn_get_sync_offset(decoder->flow, &found) >= 0 &&
                 (!decoder->synchronised || found > decoder->sync_offset);
    to = moved ? found : to;
    if (failure != -pte_eos && failure != -pte_nosync)
        report_failure(decoder, failure, decoder->failed_at, to - MP_MIN(from, to));
    else
        mp_pt_forget_branch(&decoder->samples);
    if (decoder->synchronised && failure != -pte_eos) {
        open_query(decoder, decoder->sync_offset, to, decoder->events_since_sync);
        decoder->samples.salvaging = decoder->query;
    }
    if (!moved) {
        pt_insn_free_decoder(decoder->flow);
        decoder->flow = NULL;
    }
    decoder->synchronised = decoder->fresh = true;
    decoder->sync_offset = to;
    decoder->events_since_sync = decoder->failed_at = decoder->silence = 0;
    decoder->flow_status = status;
}

static void take_time(struct decoder *decoder)
{
    uint64_t ticks;
    if (pt_insn_time(decoder->flow, &ticks, NULL, NULL) >= 0)
        mp_pt_take_time(&decoder->samples, ticks);
}

static void step_instruction(struct decoder *decoder)
{
    struct pt_insn insn = {0};
    uint64_t offset = 0;
    decoder->flow_status = pt_insn_next(decoder->flow, &insn, sizeof(insn));
    decoder->failed_at = insn.ip;
    if (insn.ip)
        mp_pt_arrive(&decoder->samples, insn.ip);
    if (insn.iclass != ptic_error)
        mp_pt_take_instruction(&decoder->samples, &insn);
    if (insn.iclass == ptic_other || decoder->flow_status < 0)
        return;
    take_time(decoder);
    pt_insn_get_offset(decoder->flow, &offset);
    decoder->silence = offset == decoder->offset ? decoder->silence + 1 : 0;
    decoder->offset = offset;
    if (decoder->silence > LONGEST_SILENCE)
        decoder->flow_status = -pte_bad_insn;
}

static void step_flow(struct decoder *decoder)
{
    struct pt_event event;
    if (decoder->flow_status < 0) {
        resume(decoder);
    } else if (decoder->fresh) {
        decoder->fresh = false;
        take_time(decoder);
    } else if (decoder->flow_status & pts_event_pending) {
        decoder->flow_status = pt_insn_event(decoder->flow, &event, sizeof(event));
        if (decoder->flow_status < 0)
            return;
        if (!event.has_tsc)
            take_time(decoder);
        decoder->events_since_sync += mp_pt_stands_alone(&event);
        mp_pt_take_event(&decoder->samples, &event);
    } else {
        step_instruction(decoder);
    }
}

static bool step(void *context)
{
    struct decoder *decoder = context;
    struct mp_pt_samples *samples = &decoder->samples;
    struct mp_queue_cursor *cursor = decoder->cursor;
    for (const uint64_t since = cursor->time; !mp_pt_give(samples) && cursor->time == since;) {
        if (decoder->query)
            step_query(decoder);
        else if (decoder->flow)
            step_flow(decoder);
        else if (!open_chunk(decoder))
            return false;
    }
    return true;
}

const struct mp_trace_decoder mp_decoder_pt = {prepare, true, create, step, destroy};
