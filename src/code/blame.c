#include "code/blame.h"

#include "code/arm64/outline_atomics.h"
#include "code/arrival.h"

enum { MAX_EDGES = 16, MAX_SKIPPED = 32, STALL_WINDOW = 3 };

static bool branch_may_go(const struct mp_routine *routine, const struct mp_insn *branch,
                          const struct mp_regs *regs, bool taken)
{
    bool holds;
    return branch->flow != MP_FLOW_BRANCH ||
           !routine->arch->condition_holds(branch, regs, &holds) || holds == taken;
}

/*
 * Whether control can have passed from `insn` to the next instruction. The sampled flags and
 * registers still show which way the last branch went, unless an instruction has changed them.
 */
static bool may_fall_through(const struct mp_routine *routine, struct mp_insn insn,
                             const struct mp_regs *regs)
{
    if (insn.flow == MP_FLOW_JUMP || insn.flow == MP_FLOW_RETURN || insn.flow == MP_FLOW_STOP)
        return false;
    struct mp_regs unchanged = *regs;
    for (int i = 0; i < MAX_SKIPPED && insn.flow == MP_FLOW_NEXT && !insn.sets_flags; i++) {
        unchanged.known &= ~insn.writes;
        if (!mp_routine_sole_predecessor(routine, insn.address, &insn))
            return true;
    }
    return branch_may_go(routine, &insn, &unchanged, false);
}

/*
 * The core fuses a compare with the branch after it, so a sample after the branch belongs to the
 * compare if that accesses memory.
 */
static struct mp_insn unfuse(const struct mp_routine *routine, const struct mp_insn *insn)
{
    struct mp_insn first;
    bool fused = insn->flow == MP_FLOW_BRANCH &&
                 mp_routine_sole_predecessor(routine, insn->address, &first) && first.fuses &&
                 mp_insn_data(&first);
    return fused ? first : *insn;
}

static bool in_frame(const struct mp_routine *routine, const struct mp_stop *stop,
                     const struct mp_operand *operand, uint64_t address)
{
    const struct mp_arch *arch = routine->arch;
    uint64_t height = address - stop->regs.value[arch->stack_pointer] + arch->red_zone;
    return operand->sum.base == arch->stack_pointer ||
           (operand->sum.base == arch->frame_pointer && height < 4096);
}

/* A load-exclusive and its store are one atomic operation, and either may be the one that waits. */
static enum mp_op op_of(const struct mp_routine *routine, const struct mp_insn *insn,
                        const struct mp_operand *operand)
{
    if (!insn->exclusive || operand->op == MP_OP_STORE)
        return insn->exclusive ? MP_OP_MODIFY : operand->op;
    struct mp_insn next = *insn;
    for (int i = 0; i < MAX_SKIPPED && next.flow <= MP_FLOW_BRANCH &&
                    mp_routine_at(routine, next.address + next.length, &next);
         i++)
        if (next.exclusive)
            return operand->op | next.operands[0].op;
    return operand->op;
}

/* The operand's address without the register that was overwritten. It may point into the object. */
static uint64_t surviving_part(const struct mp_insn *insn, const struct mp_operand *operand,
                               struct mp_regs regs)
{
    const struct mp_sum *sum = &operand->sum;
    bool base_lost = sum->base != MP_NO_REG && insn->writes >> sum->base & 1;
    uint64_t address;
    if (sum->index == MP_NO_REG || sum->index == sum->base || operand->thread_local ||
        (base_lost && sum->scale != 1))
        return 0;
    mp_regs_set(&regs, base_lost ? sum->base : sum->index, 0);
    return mp_operand_address(operand, &regs, &address) ? address : 0;
}

static struct mp_blame describe(const struct mp_routine *routine, const struct mp_stop *stop,
                                const struct mp_insn *insn, const struct mp_operand *operand)
{
    struct mp_blame blame = {.resolution = MP_NO_ACCESS, .ip = insn->address};
    if (!operand)
        return blame;
    blame.op = op_of(routine, insn, operand);
    blame.size = operand->size;
    blame.locked = insn->locked;
    enum mp_trust trust = mp_recover_address(routine, stop, insn, insn, operand, &blame.address);
    if (trust == MP_TRUST_NONE) {
        blame.address = 0;
        blame.object = surviving_part(insn, operand, stop->regs);
        blame.resolution = operand->opaque ? MP_UNKNOWN_VECTOR
                           : operand->thread_local && !stop->thread_pointer(stop->context)
                               ? MP_UNKNOWN_TLS
                               : MP_UNKNOWN_BASE;
        return blame;
    }
    blame.resolution = MP_RESOLVED;
    if (trust != MP_TRUST_SAMPLED || routine->guessed)
        blame.flags |= MP_ACCESS_INFERRED;
    if (in_frame(routine, stop, operand, blame.address))
        blame.flags |= MP_ACCESS_FRAME;
    return blame;
}

/* For an instruction that has yet to run, whose registers are therefore the sampled ones. */
static struct mp_blame describe_pending(const struct mp_routine *routine,
                                        const struct mp_stop *stop, struct mp_insn insn,
                                        size_t operand)
{
    insn.writes = 0;
    return describe(routine, stop, &insn, &insn.operands[operand]);
}

/* A repeated string operation is interrupted part way, with its pointers at the next element. */
static bool blame_string(const struct mp_routine *routine, const struct mp_stop *stop,
                         struct mp_blame *blame)
{
    struct mp_insn insn;
    if (!mp_routine_at(routine, stop->ip, &insn) || insn.counter == MP_NO_REG ||
        !stop->regs.value[insn.counter] || !mp_insn_data(&insn))
        return false;
    *blame = describe_pending(routine, stop, insn, 0);
    return true;
}

static bool waits_for_stores(const struct mp_insn *insn)
{
    return insn->fence || insn->locked ||
           (insn->operand_count && insn->operands[0].op & MP_OP_STORE);
}

/*
 * Whether the time may be due to earlier stores. They make an atomic or a fence wait, and they hold
 * up any store once the store buffer is full.
 */
static bool may_be_stalled(const struct mp_routine *routine, uint64_t blamed, uint64_t next)
{
    struct mp_insn insn;
    bool more = mp_routine_at(routine, blamed, &insn);
    for (int i = 0; i < STALL_WINDOW && more;
         i++, more = mp_routine_before(routine, insn.address, &insn))
        if (waits_for_stores(&insn))
            return true;
    for (int i = 0; i < STALL_WINDOW && mp_routine_at(routine, next, &insn);
         i++, next += insn.length)
        if (waits_for_stores(&insn))
            return true;
    return false;
}

static struct mp_nearby nearby_access(const struct mp_insn *insn, uint64_t address, uint64_t ip,
                                      bool certain)
{
    const struct mp_operand *operand = insn->operands;
    if ((int64_t)(insn->address - ip) != (int32_t)(insn->address - ip))
        return (struct mp_nearby){0};
    return (struct mp_nearby){address,
                              (int32_t)(insn->address - ip),
                              (uint8_t)(operand->size <= 64 ? operand->size : 0),
                              (uint8_t)operand->op,
                              insn->locked,
                              certain};
}

/* The closest access before `last`. Slots of the stack frame are skipped, as they do not stall. */
static struct mp_nearby skidded_from(const struct mp_routine *routine, const struct mp_stop *stop,
                                     const struct mp_insn *last, uint64_t ip)
{
    struct mp_insn insn = *last;
    uint64_t address;
    for (int i = 0; i < MP_SKID && mp_routine_sole_predecessor(routine, insn.address, &insn); i++) {
        if (!mp_insn_data(&insn))
            continue;
        if (mp_recover_address(routine, stop, last, &insn, insn.operands, &address) ==
            MP_TRUST_NONE)
            break;
        if (!in_frame(routine, stop, insn.operands, address))
            return nearby_access(&insn, address, ip, true);
    }
    return (struct mp_nearby){0};
}

/*
 * The ways by which control can have reached the sampled address: how many there are, how many end
 * in an access, and how many are a loop's backward branch, with the first of each kind.
 */
struct paths {
    size_t count, accessing, loops;
    struct mp_insn access, loop;
    uint64_t accesses[MP_MAX_PATHS];
};

static void add_path(struct paths *paths, const struct mp_routine *routine,
                     const struct mp_insn *last, bool loop)
{
    struct mp_insn insn = unfuse(routine, last);
    paths->count++;
    /* After a call, the last instruction was another function's return. */
    if (mp_insn_data(&insn) && insn.flow != MP_FLOW_CALL) {
        if (paths->accessing < MP_MAX_PATHS)
            paths->accesses[paths->accessing] = insn.address;
        if (!paths->accessing++)
            paths->access = insn;
    }
    if (loop && !paths->loops++)
        paths->loop = insn;
}

static struct mp_blame choose_path(const struct mp_routine *routine, const struct mp_stop *stop)
{
    struct paths paths = {0};
    struct mp_insn previous, branch;
    bool falls = mp_routine_before(routine, stop->ip, &previous) &&
                 may_fall_through(routine, previous, &stop->regs);
    if (falls)
        add_path(&paths, routine, &previous, false);
    size_t count;
    const struct mp_edge *edges = mp_routine_edges(routine, stop->ip, &count);
    for (size_t i = 0; i < MP_MIN(count, MAX_EDGES); i++)
        if (mp_routine_at(routine, routine->start + edges[i].source, &branch) &&
            branch_may_go(routine, &branch, &stop->regs, true))
            add_path(&paths, routine, &branch,
                     branch.flow == MP_FLOW_BRANCH && branch.address >= stop->ip);

    if (!paths.accessing) {
        bool certain = paths.count == 1 && falls && previous.flow != MP_FLOW_CALL;
        struct mp_blame none = {.resolution = MP_NO_ACCESS,
                                .ip = certain ? previous.address : stop->ip};
        if (certain || paths.loops == 1)
            none.nearby = skidded_from(routine, stop, certain ? &previous : &paths.loop, none.ip);
        none.nearby.certain &= paths.count == 1;
        return none;
    }
    struct mp_blame blame = describe(routine, stop, &paths.access, paths.access.operands);
    if (paths.count == 1)
        return blame;
    /* At the head of a loop, the backward branch is the likely path, so its access is blamed. */
    if (paths.loops == 1 && paths.accessing == 1 && paths.loop.address == paths.access.address) {
        blame.flags |= MP_ACCESS_INFERRED;
        return blame;
    }
    blame =
        (struct mp_blame){MP_UNKNOWN_PATH, MP_ACCESS_STALL, stop->ip,
                          .nearby = nearby_access(&paths.access, blame.address, stop->ip, false)};
    memcpy(blame.paths, paths.accesses, sizeof(blame.paths));
    return blame;
}

uint64_t mp_address_on_path(const struct mp_routine *routine, const struct mp_stop *stop,
                            uint64_t ip)
{
    struct mp_insn insn;
    return mp_routine_at(routine, ip, &insn)
               ? describe(routine, stop, &insn, mp_insn_data(&insn)).address
               : 0;
}

/* For a sample without an access of its own: the call, jump or return before it may have one. */
static struct mp_blame blame_arrival(const struct mp_routine *routine, const struct mp_stop *stop,
                                     struct mp_blame none)
{
    struct mp_arrival from;
    if (!mp_find_arrival(routine, stop, &from))
        return none;
    if (!mp_insn_data(&from.insn))
        none.nearby = skidded_from(&from.routine, &from.stop, &from.insn, none.ip);
    if (none.nearby.addr || !from.insn.operand_count)
        return none;
    struct mp_blame blame = describe(&from.routine, &from.stop, &from.insn, from.insn.operands);
    if (blame.resolution != MP_RESOLVED)
        return none;
    if (mp_insn_data(&from.insn) && !from.skidded) {
        blame.flags |= MP_ACCESS_INFERRED;
        return blame;
    }
    none.nearby = nearby_access(&from.insn, blame.address, none.ip, true);
    none.flags |= blame.flags & MP_ACCESS_FRAME;
    return none;
}

/*
 * An outline atomic returns straight after its access, so the sample can land in the caller. The
 * call is then blamed for the access, whose address is still in its register.
 */
static bool blame_outline(const struct mp_routine *routine, const struct mp_stop *stop,
                          struct mp_blame *blame)
{
    struct mp_insn call, atomic;
    size_t edges;
    mp_routine_edges(routine, stop->ip, &edges);
    if (!routine->arch->outlines_atomics || edges || !mp_routine_before(routine, stop->ip, &call) ||
        call.flow != MP_FLOW_CALL || !call.target ||
        stop->regs.value[call.effect.reg] != stop->ip ||
        !mp_outline_atomic(routine->arch, stop->code(stop->context, call.target), call.target,
                           &atomic))
        return false;
    const struct mp_operand *operand = atomic.operands;
    *blame = (struct mp_blame){MP_RESOLVED,           MP_ACCESS_INFERRED | MP_ACCESS_STALL,
                               call.address,          .op = operand->op,
                               .size = operand->size, .locked = true};
    return mp_operand_address(operand, &stop->regs, &blame->address);
}

/*
 * For cores on which the stalled instruction may be either the last or the next. Both accesses
 * really happen, so the only doubt is which one the time belongs to. If either could have stalled,
 * one is picked at random. A contended line is then seen whichever way the core behaves, and probes
 * can show that the other access is harmless.
 */
static struct mp_blame choose_side(const struct mp_routine *routine, const struct mp_stop *stop,
                                   struct mp_blame last, const struct mp_insn *next)
{
    if (!mp_insn_data(next))
        return last;
    struct mp_blame pending = describe_pending(routine, stop, *next, 0);
    bool made = last.resolution != MP_NO_ACCESS && last.resolution != MP_UNKNOWN_PATH;
    bool last_may_stall = made ? !(last.flags & MP_ACCESS_FRAME) : last.nearby.certain;
    struct mp_insn atomic;
    /* The flag that an outline atomic tests is never written, and must not get half of its time. */
    if (next->locked && mp_outline_atomic(routine->arch, routine->code, routine->start, &atomic))
        last_may_stall &= made;
    if (pending.flags & MP_ACCESS_FRAME)
        return made || last.nearby.addr ? last : pending;
    if (!last_may_stall || (!made && last.nearby.addr == pending.address))
        return pending;
    struct mp_blame chosen = stop->coin ? pending : last;
    if (chosen.resolution == MP_RESOLVED && last.address != pending.address)
        chosen.flags |= MP_ACCESS_INFERRED;
    return chosen;
}

struct mp_blame mp_blame_sample(const struct mp_routine *routine, const struct mp_stop *stop)
{
    struct mp_insn next;
    struct mp_blame blame;
    if (!mp_routine_at(routine, stop->ip, &next))
        return (struct mp_blame){.resolution = MP_UNKNOWN_CODE, .ip = stop->ip};
    if (!blame_string(routine, stop, &blame) && !blame_outline(routine, stop, &blame))
        blame = choose_path(routine, stop);
    if (blame.resolution == MP_NO_ACCESS && !blame.nearby.addr)
        blame = blame_arrival(routine, stop, blame);
    if (routine->arch->samples_either_side)
        blame = choose_side(routine, stop, blame, &next);
    if (blame.resolution == MP_UNKNOWN_BASE || may_be_stalled(routine, blame.ip, stop->ip))
        blame.flags |= MP_ACCESS_STALL;
    return blame;
}

struct mp_blame mp_blame_execution(const struct mp_routine *routine, const struct mp_stop *stop)
{
    struct mp_insn insn;
    return mp_routine_at(routine, stop->ip, &insn) && mp_insn_data(&insn)
               ? describe_pending(routine, stop, insn, 0)
               : (struct mp_blame){.resolution = MP_UNKNOWN_CODE, .ip = stop->ip};
}

static bool covers(const struct mp_blame *blame, uint64_t word)
{
    return blame->address < word + 8 && blame->address + (blame->size ? blame->size : 64) > word;
}

struct mp_blame mp_blame_hit(const struct mp_routine *routine, const struct mp_stop *stop,
                             uint64_t word)
{
    struct mp_blame unknown = {.resolution = MP_UNKNOWN_CODE, .ip = stop->ip};
    struct mp_arrival from;
    bool arrived = mp_find_arrival(routine, stop, &from) && !from.skidded;
    for (size_t i = 0; arrived && i < from.insn.operand_count; i++) {
        struct mp_blame blame =
            describe(&from.routine, &from.stop, &from.insn, &from.insn.operands[i]);
        if (blame.resolution == MP_RESOLVED && covers(&blame, word))
            return blame;
    }
    struct mp_insn insn;
    bool pending = routine->arch->traps_before;
    if (!(pending ? mp_routine_at : mp_routine_before)(routine, stop->ip, &insn) ||
        insn.flow != MP_FLOW_NEXT)
        return unknown;
    for (size_t i = 0; i < insn.operand_count; i++) {
        struct mp_blame blame = pending ? describe_pending(routine, stop, insn, i)
                                        : describe(routine, stop, &insn, &insn.operands[i]);
        if (blame.resolution == MP_RESOLVED && covers(&blame, word))
            return blame;
        /* The hit ties the instruction to the word, whatever became of its registers. */
        if (insn.operand_count == 1 &&
            (blame.resolution != MP_RESOLVED || blame.flags & MP_ACCESS_INFERRED)) {
            blame.resolution = MP_UNKNOWN_BASE;
            blame.address = 0;
            return blame;
        }
    }
    return unknown;
}
