#include "code/arrival.h"

/* Testing a computed jump may read the program's memory, so only this many are tried. */
enum { MAX_JUMPS = 8 };

/* Fails where the stack pointer is lost. */
static bool undo(const struct mp_arch *arch, const struct mp_insn *insn, struct mp_stop *stop)
{
    const uint8_t sp = arch->stack_pointer;
    const struct mp_effect effect = mp_insn_effect(insn, sp);
    bool adds = mp_effect_adds_constant(&effect, sp);
    stop->regs.known &= ~insn->writes | 1U << sp;
    stop->regs.value[sp] -= (uint64_t)(adds ? effect.sum.displacement : insn->stack_change);
    stop->ip = insn->address;
    return adds || insn->stack_change || !(insn->writes >> sp & 1);
}

/* Goes back through straight-line code that accesses only the stack. Fails if there is more. */
static bool rewind_to_landing(const struct mp_routine *routine, struct mp_stop *stop)
{
    struct mp_insn insn;
    for (int i = 0; mp_routine_sole_predecessor(routine, stop->ip, &insn); i++) {
        const struct mp_operand *data = mp_insn_data(&insn);
        if (i == MP_SKID || (data && data->sum.base != routine->arch->stack_pointer) ||
            !undo(routine->arch, &insn, stop))
            return false;
    }
    return true;
}

/* Where a call or jump goes with these registers, or 0. */
static uint64_t target_of(const struct mp_insn *insn, const struct mp_stop *stop)
{
    uint64_t address, target;
    if (insn->target)
        return insn->target;
    if (insn->target_reg != MP_NO_REG)
        return mp_regs_has(&stop->regs, insn->target_reg) ? stop->regs.value[insn->target_reg] : 0;
    return mp_insn_data(insn) && mp_operand_address(insn->operands, &stop->regs, &address) &&
                   stop->read(stop->context, address, sizeof(target), &target) != MP_TRUST_NONE
               ? target
               : 0;
}

/* Looks among the routine's computed jumps, from `from` on, for one that leads to the stop. */
static bool find_jump(struct mp_arrival *out, uint64_t from)
{
    const struct mp_routine *routine = &out->routine;
    size_t tried = 0;
    mp_vec_each (exit, &routine->exits) {
        if (routine->start + exit->offset < from ||
            !mp_routine_at(routine, routine->start + exit->offset, &out->insn) ||
            out->insn.flow != MP_FLOW_JUMP)
            continue;
        if (target_of(&out->insn, &out->stop) == out->stop.ip)
            return true;
        if (++tried == MAX_JUMPS)
            break;
    }
    return false;
}

/* At a function's entry: the call that left the return address, or a jump from its target. */
static bool find_call(struct mp_arrival *out)
{
    const struct mp_stop entry = out->stop;
    const uint8_t sp = out->routine.arch->stack_pointer;
    uint64_t back;
    if (entry.read(entry.context, entry.regs.value[sp], sizeof(back), &back) != MP_TRUST_SAMPLED ||
        !entry.routine(entry.context, back, &out->routine) ||
        !mp_routine_before(&out->routine, back, &out->insn) || out->insn.flow != MP_FLOW_CALL)
        return false;
    out->stop.regs.value[sp] -= (uint64_t)(int64_t)out->insn.stack_change;
    uint64_t target = target_of(&out->insn, &out->stop);
    if (target == entry.ip)
        return true;
    out->stop = entry;
    return target && entry.routine(entry.context, target, &out->routine) && find_jump(out, target);
}

static bool find_only_return(const struct mp_routine *routine, struct mp_insn *found)
{
    return routine->exits.count == 1 &&
           mp_routine_at(routine, routine->start + routine->exits.at[0].offset, found) &&
           found->flow == MP_FLOW_RETURN;
}

/* After a call: the callee's return, or the call itself if the callee does next to nothing. */
static bool find_return(struct mp_arrival *out, const struct mp_insn *call)
{
    const struct mp_routine caller = out->routine;
    const uint8_t sp = caller.arch->stack_pointer;
    uint64_t target = target_of(call, &out->stop);
    if (!target || !out->stop.routine(out->stop.context, target, &out->routine) ||
        !find_only_return(&out->routine, &out->insn))
        return false;
    out->stop.regs.value[sp] += (uint64_t)(int64_t)call->stack_change;
    struct mp_stop entry = out->stop;
    entry.ip = out->insn.address;
    if (rewind_to_landing(&out->routine, &entry) && entry.ip == target) {
        entry.regs.value[sp] -= (uint64_t)(int64_t)call->stack_change;
        *out = (struct mp_arrival){*call, caller, entry, .skidded = true};
    }
    return true;
}

bool mp_find_arrival(const struct mp_routine *routine, const struct mp_stop *stop,
                     struct mp_arrival *out)
{
    *out = (struct mp_arrival){.routine = *routine, .stop = *stop};
    /* A core that abandons a stalled instruction is sampled before the branch, not behind it. */
    if (!stop->routine || routine->arch->samples_either_side ||
        !rewind_to_landing(routine, &out->stop))
        return false;
    out->skidded = out->stop.ip != stop->ip;
    struct mp_insn previous;
    size_t branches;
    mp_routine_edges(routine, out->stop.ip, &branches);
    bool found = false;
    if (out->stop.ip == routine->start && !routine->guessed && !branches)
        found = find_call(out);
    else if (!branches && mp_routine_before(routine, out->stop.ip, &previous))
        found = previous.flow == MP_FLOW_CALL ? find_return(out, &previous) : find_jump(out, 0);
    out->insn.writes = 0;
    return found;
}
