#include "profile/tracing.h"

#include <inttypes.h>

/* The kernel patches its own code, so no file holds what ran. */
size_t mp_tracing_read_code(void *context, struct mp_who thread, uint64_t address, uint8_t *to,
                            size_t size)
{
    struct mp_machine *machine = context;
    struct mp_space *space = mp_machine_thread(machine, thread.pid, thread.tid)->space;
    struct mp_map *map = address >> 63 ? NULL : mp_machine_map(machine, space, address);
    if (!map || !map->binary)
        return 0;
    map->binary->wanted = true;
    if (!mp_binary_open(map->binary) || !map->binary->bytes)
        return 0;
    struct mp_cursor file = mp_cursor(map->binary->bytes, map->binary->size, false);
    mp_take(&file, address - map->start + map->offset);
    size = MP_MIN(size, MP_MIN(mp_left(&file), map->end - address));
    mp_copy(&file, to, size);
    return size;
}

void mp_tracing_check(struct mp_profile *profile)
{
    struct mp_reader *reader = &profile->reader;
    const struct mp_traces *traces = &reader->traces;
    bool decoded = false;
    mp_vec_each (event, &reader->header.events.list)
        decoded |= event->decoded != MP_DECODED_NONE;
    if (traces->kind == MP_TRACE_PT && !traces->decoder)
        mp_reader_warn(reader, "the Intel PT trace in it is left alone. Decode it with --itrace, "
                               "or only its PTWRITE payloads with --itrace=w.");
    else if (traces->kind && !traces->decoder)
        mp_reader_warn(reader, "it holds a %s trace, which memprof does not decode.",
                       traces->kind == MP_TRACE_CORESIGHT ? "CoreSight"
                       : traces->kind == MP_TRACE_BTS     ? "BTS"
                                                          : "hardware");
    else if (!decoded && traces->itrace.wanted)
        mp_reader_warn(reader, "--itrace has no effect: the recording holds no trace of that.");
    else if (traces->decoder && !traces->timed && traces->per_cpu)
        mp_reader_warn(reader, "the trace has no timestamps. Where threads shared a CPU, a sample "
                               "may be given to the wrong one.");
    if (traces->itrace.addresses && traces->events[MP_DECODED_PTWRITE])
        mp_reader_warn(reader,
                       "each PTWRITE payload is taken for the address of a %s, as asked. "
                       "Shares are of payloads, not of time.",
                       mp_op_name(traces->itrace.addresses));
}

static void tell(FILE *out, uint64_t count, const char *before, const char *after)
{
    if (count)
        fprintf(out, "%s%s%" PRIu64 " time%s%s", ftell(out) ? " " : "", before, count,
                count == 1 ? "" : "s", after);
}

char *mp_tracing_losses(const struct mp_trace_losses *losses)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = mp_open_text(&text, &size);
    MP_AUTOFREE char *bytes =
        mp_format(", and passed over %" PRIu64 " byte%s.", losses->undecodable_bytes,
                  losses->undecodable_bytes == 1 ? "" : "s");
    tell(out, losses->truncated, "The trace was truncated ",
         " by a full buffer: use a larger -m ,SIZE.");
    tell(out, losses->partial, "The hardware left gaps in the trace ", ".");
    tell(out, losses->collisions, "Samples collided ", ", and some were dropped: use a larger -c.");
    tell(out, losses->overflows, "The trace overflowed in the CPU ", ".");
    tell(out, losses->undecodable, "Decoding broke off ", bytes);
    tell(out, losses->without_code, "It lacked the code ",
         ": that of the kernel and of JIT compilers cannot be followed, and --symfs finds moved "
         "binaries.");
    fclose(out);
    if (size)
        return text;
    free(text);
    return NULL;
}
