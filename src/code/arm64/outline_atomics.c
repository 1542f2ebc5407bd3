#include "code/arm64/outline_atomics.h"

enum { MAX_STEPS = 24 };

struct reader {
    const struct mp_arch *arch;
    struct mp_cursor code;
    uint64_t address;
    size_t steps;
    uint32_t writes;
    struct mp_insn insn;
};

static bool advance(struct reader *reader)
{
    if (reader->steps++ == MAX_STEPS ||
        !reader->arch->decode(reader->code, reader->address, &reader->insn))
        return false;
    mp_take(&reader->code, reader->insn.length);
    reader->address += reader->insn.length;
    reader->writes |= reader->insn.writes;
    return true;
}

/* Goes to the next instruction that is an atomic, or that may change the flow. */
static bool skip_plain(struct reader *reader)
{
    while (advance(reader))
        if (reader->insn.flow != MP_FLOW_NEXT || reader->insn.locked)
            return true;
    return false;
}

bool mp_outline_atomic(const struct mp_arch *arch, struct mp_cursor code, uint64_t address,
                       struct mp_insn *atomic)
{
    struct reader reader = {arch, code, address};
    const struct mp_insn *insn = &reader.insn;
    if (!skip_plain(&reader) || insn->flow != MP_FLOW_BRANCH)
        return false;
    uint64_t fallback = insn->target;
    if (!advance(&reader) || !insn->locked || insn->exclusive)
        return false;
    *atomic = *insn;
    uint8_t base = atomic->operands[0].sum.base;
    if (!advance(&reader) || insn->flow != MP_FLOW_RETURN || reader.address != fallback ||
        !skip_plain(&reader) || !insn->exclusive || insn->operands[0].sum.base != base)
        return false;
    for (uint64_t furthest = fallback; skip_plain(&reader);) {
        if (insn->flow == MP_FLOW_RETURN)
            return furthest <= insn->address && !(reader.writes >> base & 1);
        if (insn->locked)
            continue;
        if (insn->flow != MP_FLOW_BRANCH || insn->target < fallback)
            return false;
        furthest = MP_MAX(furthest, insn->target);
    }
    return false;
}
