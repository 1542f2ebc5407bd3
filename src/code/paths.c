#include "code/paths.h"

enum { MAX_STEPS = 320, MAX_PATHS = 12, MAX_SLOTS = 12, MAX_CALLS = 4, MAX_READS = 48 };

struct slot {
    uint64_t address, value;
    bool known;
};

/* One path through the code. Every branch is followed both ways, and no instruction twice. */
struct path {
    uint64_t ip;
    struct mp_regs regs;
    size_t from;      /* the step that led here, plus one */
    size_t call_step; /* the step of the outermost call that it is in */
    size_t slot_count, depth;
    struct slot slots[MAX_SLOTS]; /* the latest stores to the stack */
    uint64_t returns[MAX_CALLS];
};

/* A node of the graph of instructions that the paths have reached. */
struct step {
    uint64_t key;
    uint16_t next[2]; /* the indices of the steps that follow, plus one; 0 for none */
    uint16_t anchor;  /* its own index, or that of the outermost call that it is in */
};

struct search {
    const struct mp_arch *arch;
    const struct mp_stop *stop;
    size_t step_count, path_count, reads;
    struct step steps[MAX_STEPS];
    enum mp_path_goal goal;
    struct mp_accesses_ahead *found;
    uint16_t steps_of_accesses[MP_MAX_AHEAD];
    struct path paths[MAX_PATHS];
};

/* Adds the edge to the path's instruction to the graph. Returns whether the instruction is new. */
static bool record_step(struct search *search, struct path *path)
{
    uint64_t key =
        path->ip ^
        (path->depth && path->ip != search->stop->ip ? path->returns[path->depth - 1] << 16 : 0);
    size_t index = 0;
    while (index < search->step_count && search->steps[index].key != key)
        index++;
    if (index == MAX_STEPS)
        return false;
    if (path->from) {
        uint16_t *next = search->steps[path->from - 1].next;
        next[next[0] != 0] = (uint16_t)(index + 1);
    }
    path->from = index + 1;
    if (index < search->step_count)
        return false;
    search->steps[search->step_count++] =
        (struct step){key, .anchor = (uint16_t)(path->depth ? path->call_step : index)};
    return true;
}

static bool load(struct search *search, const struct path *path, uint64_t address, unsigned size,
                 uint64_t *value)
{
    for (size_t i = path->slot_count; i-- > 0 && i + MAX_SLOTS >= path->slot_count;) {
        const struct slot *slot = &path->slots[i % MAX_SLOTS];
        if (slot->address == address) {
            *value = slot->value;
            return slot->known;
        }
    }
    return search->reads++ < MAX_READS &&
           search->stop->read(search->stop->context, address, size, value) != MP_TRUST_NONE;
}

static void spill(struct path *path, uint64_t address, uint8_t reg)
{
    if (reg != MP_NO_REG)
        path->slots[path->slot_count++ % MAX_SLOTS] =
            (struct slot){address, path->regs.value[reg], mp_regs_has(&path->regs, reg)};
}

static void note_access(struct search *search, struct path *path, const struct mp_insn *insn,
                        uint64_t address)
{
    const struct mp_arch *arch = search->arch;
    const struct mp_operand *operand = insn->operands;
    const bool stores = operand->op & MP_OP_STORE;
    struct mp_accesses_ahead *found = search->found;
    uint64_t height = address - search->stop->regs.value[arch->stack_pointer] + 4096;
    if (height < 2 * UINT64_C(4096) || operand->sum.base == arch->stack_pointer) {
        spill(path, address, stores ? insn->stored_reg : MP_NO_REG);
        spill(path, address + mp_insn_element(insn), stores ? insn->second_reg : MP_NO_REG);
        return;
    }
    if (found->count == MP_MAX_AHEAD || address <= UINT16_MAX ||
        (search->goal == MP_FIND_STORES && !stores))
        return;
    search->steps_of_accesses[found->count] = (uint16_t)(path->from - 1);
    found->at[found->count++] =
        (struct mp_access_ahead){insn->address, address, operand->size, operand->op};
}

/* `address` is that of the instruction's operand, or NULL if it is not known. */
static bool fetch(struct search *search, const struct path *path, const struct mp_insn *insn,
                  const uint64_t *address, unsigned offset, uint64_t *value)
{
    return address && insn->operands[0].op & MP_OP_LOAD && mp_insn_element(insn) <= 8 &&
           load(search, path, *address + offset, mp_insn_element(insn), value);
}

static bool evaluate(struct search *search, const struct path *path, const struct mp_insn *insn,
                     const uint64_t *address, uint8_t reg, uint64_t *result)
{
    const struct mp_effect effect = mp_insn_effect(insn, reg);
    uint64_t loaded = 0, pointer = 0;
    if (effect.reg == MP_NO_REG ||
        (effect.loads && !fetch(search, path, insn, address, effect.load_offset, &loaded)) ||
        (effect.thread_local && !(pointer = search->stop->thread_pointer(search->stop->context))) ||
        !mp_sum_value(&effect.sum, &path->regs, result))
        return false;
    *result += pointer + mp_extend(loaded, mp_insn_element(insn), effect.load_signed);
    *result &= effect.mask;
    return true;
}

/* Applies an instruction to the registers, and gives the target that it computed, or 0. */
static uint64_t execute(struct search *search, struct path *path, const struct mp_insn *insn)
{
    const struct mp_operand *operand = insn->operand_count ? insn->operands : NULL;
    struct mp_regs *regs = &path->regs;
    if (operand && operand->thread_local)
        regs->thread_pointer = search->stop->thread_pointer(search->stop->context);
    uint64_t place = 0, target = 0;
    const uint64_t *address = operand && mp_operand_address(operand, regs, &place) ? &place : NULL;
    if (insn->target_reg != MP_NO_REG)
        target = mp_regs_has(regs, insn->target_reg) ? regs->value[insn->target_reg] : 0;
    else if (insn->flow >= MP_FLOW_JUMP && !insn->target &&
             !fetch(search, path, insn, address, 0, &target))
        target = 0;

    const uint8_t changed[] = {insn->effect.reg, insn->second_reg, insn->stepped_reg};
    uint64_t results[MP_COUNT(changed)];
    bool known[MP_COUNT(changed)];
    for (size_t i = 0; i < MP_COUNT(changed); i++)
        known[i] = changed[i] != MP_NO_REG &&
                   evaluate(search, path, insn, address, changed[i], &results[i]);
    if (address)
        note_access(search, path, insn, place);

    uint8_t sp = search->arch->stack_pointer;
    regs->known &= ~(insn->writes & ~(insn->stack_change ? 1U << sp : 0));
    regs->value[sp] += (uint64_t)(int64_t)insn->stack_change;
    for (size_t i = 0; i < MP_COUNT(changed); i++)
        if (known[i])
            mp_regs_set(regs, changed[i], results[i]);
    return target & search->arch->code_mask;
}

static struct path *fork_path(struct search *search, const struct path *path, uint64_t ip)
{
    if (search->path_count == MAX_PATHS || !ip)
        return NULL;
    struct path *other = &search->paths[search->path_count++];
    *other = *path;
    other->ip = ip;
    return other;
}

/*
 * Follows the callee on a path of its own, and continues this path as if it had returned. The
 * registers are kept, since a compiler keeps values in those that it knows the callee to leave
 * alone.
 */
static void call(struct search *search, struct path *path, const struct mp_insn *insn,
                 uint64_t target)
{
    struct path *callee = path->depth < MAX_CALLS ? fork_path(search, path, target) : NULL;
    if (callee && !callee->depth)
        callee->call_step = path->from - 1;
    if (callee)
        callee->returns[callee->depth++] = path->ip;
    path->regs.value[search->arch->stack_pointer] -= (uint64_t)(int64_t)insn->stack_change;
}

/*
 * If some path leads back to the sampled instruction, the thread is in a loop, and only the
 * accesses on that loop are kept, since only they are being repeated.
 */
static void keep_repeated(const struct search *search)
{
    bool loops_back[MAX_STEPS + 1] = {false}; /* by step, plus one */
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = search->step_count; i-- > 0;) {
            const uint16_t *next = search->steps[i].next;
            bool reaches =
                next[0] == 1 || next[1] == 1 || loops_back[next[0]] || loops_back[next[1]];
            changed |= reaches != loops_back[i + 1];
            loops_back[i + 1] = reaches;
        }
    }
    struct mp_accesses_ahead *found = search->found;
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++)
        if (!loops_back[1] || loops_back[search->steps[search->steps_of_accesses[i]].anchor + 1])
            found->at[kept++] = found->at[i];
    found->count = kept;
}

/* A lap goes round its loop first, or the code after the loop would use up the steps. */
static void branch(struct search *search, struct path *path, uint64_t target)
{
    const bool round_first = search->goal == MP_FIND_LAP && target < path->ip;
    fork_path(search, path, round_first ? path->ip : target);
    path->ip = round_first ? target : path->ip;
}

void mp_follow_paths(const struct mp_arch *arch, const struct mp_stop *stop, enum mp_path_goal goal,
                     struct mp_accesses_ahead *found)
{
    struct search search = {
        .arch = arch, .stop = stop, .path_count = 1, .goal = goal, .found = found};
    found->count = 0;
    search.paths[0] = (struct path){.ip = stop->ip, .regs = stop->regs};
    while (search.path_count) {
        struct path path = search.paths[0];
        memmove(search.paths, search.paths + 1, --search.path_count * sizeof(path));
        struct mp_insn insn;
        while (path.ip && record_step(&search, &path) &&
               arch->decode(stop->code(stop->context, path.ip), path.ip, &insn)) {
            uint64_t computed = execute(&search, &path, &insn),
                     target = insn.target ? insn.target : computed;
            path.ip += insn.length;
            switch (insn.flow) {
            case MP_FLOW_NEXT: break;
            case MP_FLOW_BRANCH: branch(&search, &path, target); break;
            case MP_FLOW_JUMP: path.ip = target; break;
            case MP_FLOW_CALL: call(&search, &path, &insn, target); break;
            case MP_FLOW_RETURN: path.ip = path.depth ? 0 : target; break;
            case MP_FLOW_STOP: path.ip = 0; break;
            }
        }
    }
    keep_repeated(&search);
}
