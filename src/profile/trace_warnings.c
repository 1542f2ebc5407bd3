#include "profile/trace_warnings.h"

#include <inttypes.h>

void mp_warn_of_trace(struct mp_diagnostics *diagnostics, const struct mp_perf_file *file)
{
    const struct mp_traces *traces = &file->traces;
    bool decoded = false;
    mp_vec_each (event, &file->header.events.list)
        decoded |= event->decoded != MP_DECODED_NONE;
    if (traces->kind == MP_TRACE_PT && !traces->decoder)
        mp_warn(diagnostics, "the Intel PT trace in it is left alone. Decode it with --itrace, "
                             "or only its PTWRITE payloads with --itrace=w.");
    else if (traces->kind && !traces->decoder)
        mp_warn(diagnostics, "it holds a %s trace, which memprof does not decode.",
                traces->kind == MP_TRACE_CORESIGHT ? "CoreSight"
                : traces->kind == MP_TRACE_BTS     ? "BTS"
                                                   : "hardware");
    else if (!decoded && traces->itrace.wanted)
        mp_warn(diagnostics, "--itrace has no effect: the recording holds no trace of that.");
    else if (traces->decoder && !traces->timed && traces->per_cpu)
        mp_warn(diagnostics, "the trace has no timestamps. Where threads shared a CPU, a sample "
                             "may be given to the wrong one.");
    if (traces->itrace.addresses && traces->events[MP_DECODED_PTWRITE])
        mp_warn(diagnostics,
                "each PTWRITE payload is taken for the address of a %s, as asked. "
                "Shares are of payloads, not of time.",
                mp_op_name(traces->itrace.addresses));
}

static void put_loss(FILE *out, uint64_t count, const char *before, const char *after)
{
    if (count)
        fprintf(out, "%s%s%" PRIu64 " time%s%s", ftell(out) ? " " : "", before, count,
                count == 1 ? "" : "s", after);
}

char *mp_trace_losses_text(const struct mp_trace_losses *losses)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = mp_open_text(&text, &size);
    MP_AUTOFREE char *bytes =
        mp_format(", and passed over %" PRIu64 " byte%s.", losses->undecodable_bytes,
                  losses->undecodable_bytes == 1 ? "" : "s");
    put_loss(out, losses->truncated, "The trace was truncated ",
             " by a full buffer: use a larger -m ,SIZE.");
    put_loss(out, losses->partial, "The hardware left gaps in the trace ", ".");
    put_loss(out, losses->collisions, "Samples collided ",
             ", and some were dropped: use a larger -c.");
    put_loss(out, losses->overflows, "The trace overflowed in the CPU ", ".");
    put_loss(out, losses->undecodable, "Decoding broke off ", bytes);
    put_loss(out, losses->without_code, "It lacked the code ",
             ": that of the kernel and of JIT compilers cannot be followed, "
             "and --symfs finds moved binaries.");
    fclose(out);
    if (size)
        return text;
    free(text);
    return NULL;
}
