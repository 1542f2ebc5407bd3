#include "perfdata/trace/pt_samples.h"

static struct mp_traced *add(struct mp_pt_samples *samples, enum mp_decoded what, uint64_t ip,
                             uint64_t payload)
{
    return mp_vec_push(&samples->made,
                       {what, ip, .period = 1, .trace.payload = payload, .kernel = ip >> 63});
}

bool mp_pt_give(struct mp_pt_samples *samples)
{
    while (samples->given < samples->made.count) {
        const struct mp_traced *sample = &samples->made.at[samples->given++];
        if (samples->traces->events[sample->what]) {
            samples->cursor->sample = *sample;
            return samples->cursor->ready = true;
        }
    }
    samples->given = samples->made.count = 0;
    return false;
}

void mp_pt_take_time(struct mp_pt_samples *samples, uint64_t ticks)
{
    if (!samples->traces->timed || ticks == samples->ticks)
        return;
    samples->ticks = ticks;
    mp_queue_reach(samples->cursor, mp_trace_time(&samples->traces->clock, ticks));
}

static void add_branch(struct mp_pt_samples *samples, uint64_t from, uint64_t to, uint32_t flags)
{
    const struct mp_itrace *itrace = &samples->traces->itrace;
    uint32_t kind = flags & MP_TRACED_KINDS;
    bool enters = kind == MP_TRACED_CALL || kind == MP_TRACED_SYSCALL ||
                  kind == MP_TRACED_INTERRUPT || kind == MP_TRACED_ASYNC ||
                  flags & MP_TRACED_TRACE_END;
    bool leaves = kind == MP_TRACED_RETURN || kind == MP_TRACED_SYSRET || kind == MP_TRACED_IRET ||
                  flags & MP_TRACED_TRACE_START;
    if ((itrace->calls || itrace->returns) && !(itrace->calls && enters) &&
        !(itrace->returns && leaves))
        return;
    struct mp_traced *sample = add(samples, MP_DECODED_BRANCH, from, 0);
    sample->addr = to;
    sample->kernel = (from ? from : to) >> 63;
    sample->trace.flags = flags | (samples->in_transaction ? MP_TRACED_IN_TX : 0);
}

void mp_pt_forget_branch(struct mp_pt_samples *samples)
{
    samples->flags = 0;
}

void mp_pt_arrive(struct mp_pt_samples *samples, uint64_t ip)
{
    if (samples->flags && (samples->flags != MP_TRACED_CONDITIONAL || ip != samples->falls_to))
        add_branch(samples, samples->from, ip, samples->flags);
    samples->flags = 0;
}

void mp_pt_break_off(struct mp_pt_samples *samples, enum mp_trace_flags cause, uint64_t ip)
{
    samples->flags = 0;
    samples->in_transaction = samples->aborting = false;
    add(samples, MP_DECODED_ERROR, ip, 0)->trace.flags = cause;
}

/* libipt has one class for all far calls, and one for all far returns. */
static uint32_t kind_of(const struct pt_insn *insn)
{
    enum { ESCAPE = 0x0f, INT3 = 0xcc, INT = 0xcd, IRET = 0xcf };
    uint8_t last = insn->raw[insn->size - 1],
            second = insn->size > 1 ? insn->raw[insn->size - 2] : 0;
    switch (insn->iclass) {
    case ptic_call: return MP_TRACED_CALL;
    case ptic_return: return MP_TRACED_RETURN;
    case ptic_jump:
    case ptic_far_jump: return MP_TRACED_JUMP;
    case ptic_cond_jump: return MP_TRACED_CONDITIONAL;
    case ptic_far_call:
        if (insn->size <= 2 && (second == INT || last == INT3))
            return MP_TRACED_INTERRUPT;
        return insn->size <= 3 && second == ESCAPE ? MP_TRACED_SYSCALL : MP_TRACED_CALL;
    case ptic_far_return:
        if (insn->size <= 2 && last == IRET)
            return MP_TRACED_IRET;
        return second == ESCAPE ? MP_TRACED_SYSRET : MP_TRACED_RETURN;
    default: return 0;
    }
}

static bool is_due(struct mp_pt_samples *samples)
{
    const struct mp_itrace *itrace = &samples->traces->itrace;
    if (itrace->unit == MP_PERIOD_INSTRUCTIONS || !itrace->period)
        return samples->instructions >= itrace->period;
    uint64_t now = itrace->unit == MP_PERIOD_TICKS ? samples->ticks : samples->cursor->time;
    if (now < samples->next_due)
        return false;
    samples->next_due = now - now % itrace->period + itrace->period;
    return true;
}

void mp_pt_take_instruction(struct mp_pt_samples *samples, const struct pt_insn *insn)
{
    samples->instructions++;
    samples->in_transaction = insn->speculative;
    if (samples->traces->events[MP_DECODED_INSTRUCTION] && is_due(samples)) {
        struct mp_traced *sample = add(samples, MP_DECODED_INSTRUCTION, insn->ip, 0);
        sample->period = samples->instructions;
        sample->trace.flags = insn->speculative ? MP_TRACED_IN_TX : 0;
        samples->instructions = 0;
    }
    samples->from = insn->ip;
    samples->falls_to = insn->ip + insn->size;
    samples->flags = kind_of(insn);
}

bool mp_pt_stands_alone(const struct pt_event *event)
{
    return event->type == ptev_ptwrite || event->type == ptev_mwait || event->type == ptev_pwre ||
           event->type == ptev_exstop || event->type == ptev_pwrx || event->type == ptev_cbr ||
           event->type == ptev_overflow;
}

static void take_transaction(struct mp_pt_samples *samples, const struct pt_event *event,
                             uint64_t ip)
{
    if (ip)
        mp_pt_arrive(samples, ip);
    if (event->variant.tsx.aborted) /* a branch to the handler follows */
        samples->aborting = true;
    else if (!event->status_update)
        add(samples, MP_DECODED_TRANSACTION, ip, 0)->trace.flags =
            event->variant.tsx.speculative ? MP_TRACED_TX_BEGIN : MP_TRACED_TX_COMMIT;
    samples->in_transaction = event->variant.tsx.speculative;
}

static void take_async_branch(struct mp_pt_samples *samples, uint64_t from, uint64_t to,
                              uint32_t flags)
{
    mp_pt_arrive(samples, from);
    add_branch(samples, from, to,
               flags | (samples->aborting ? MP_TRACED_TX_ABORT : MP_TRACED_ASYNC));
    if (samples->aborting) {
        struct mp_traced *sample = add(samples, MP_DECODED_TRANSACTION, from, 0);
        sample->addr = to;
        sample->trace.flags = MP_TRACED_TX_ABORT;
    }
    samples->aborting = false;
}

static void take_ptwrite(struct mp_pt_samples *samples, uint64_t ip, uint64_t payload)
{
    enum mp_op op = samples->traces->itrace.addresses;
    struct mp_traced *sample = add(samples, MP_DECODED_PTWRITE, ip, payload);
    /* No address needs the top byte, so instrumentation may keep tags there. Remove them. */
    sample->addr = op ? (uint64_t)((int64_t)(payload << 8) >> 8) : 0;
    sample->data_src = op ? mp_source_encode(op, false) : 0;
}

/* The payload of a power event has the same bit layout as its packet. */
void mp_pt_take_event(struct mp_pt_samples *samples, const struct pt_event *event)
{
    const __typeof__(event->variant) *of = &event->variant;
    const uint64_t known = event->ip_suppressed ? 0 : UINT64_MAX;
    if (event->has_tsc)
        mp_pt_take_time(samples, event->tsc);
    switch (event->type) {
    case ptev_enabled:
        if (!event->status_update)
            add_branch(samples, 0, of->enabled.ip, MP_TRACED_TRACE_START);
        break;
    case ptev_disabled:
        add_branch(samples, samples->from, of->disabled.ip & known,
                   samples->flags | MP_TRACED_TRACE_END);
        samples->flags = 0;
        break;
    case ptev_async_disabled:
        take_async_branch(samples, of->async_disabled.at, of->async_disabled.ip & known,
                          MP_TRACED_TRACE_END);
        break;
    case ptev_async_branch:
        take_async_branch(samples, of->async_branch.from, of->async_branch.to & known, 0);
        break;
    case ptev_tsx: take_transaction(samples, event, of->tsx.ip & known); break;
    case ptev_overflow:
        samples->cursor->decoding->losses.overflows++;
        mp_pt_break_off(samples, MP_TRACED_OVERFLOW, of->overflow.ip & known);
        break;
    case ptev_ptwrite: take_ptwrite(samples, of->ptwrite.ip & known, of->ptwrite.payload); break;
    case ptev_mwait:
        add(samples, MP_DECODED_MWAIT, of->mwait.ip & known,
            of->mwait.hints | (uint64_t)of->mwait.ext << 32);
        break;
    case ptev_pwre:
        add(samples, MP_DECODED_PWRE, 0,
            (uint64_t)of->pwre.state << 12 | (uint64_t)of->pwre.sub_state << 8 |
                (uint64_t)of->pwre.hw << 7);
        break;
    case ptev_exstop: add(samples, MP_DECODED_EXSTOP, of->exstop.ip & known, 0); break;
    case ptev_pwrx:
        add(samples, MP_DECODED_PWRX, 0,
            of->pwrx.deepest | (uint64_t)of->pwrx.last << 4 | (uint64_t)of->pwrx.interrupt << 8 |
                (uint64_t)of->pwrx.store << 10 | (uint64_t)of->pwrx.autonomous << 11);
        break;
    case ptev_cbr:
        if (of->cbr.ratio != samples->ratio)
            add(samples, MP_DECODED_CBR, 0, of->cbr.ratio);
        samples->ratio = of->cbr.ratio;
        break;
    default: break;
    }
}
