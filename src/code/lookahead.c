#include "code/lookahead.h"

enum { MAX_STEPS = 320, MAX_PATHS = 12, MAX_SLOTS = 12, MAX_CALLS = 4, MAX_READS = 48 };

struct slot {
    uint64_t address, value;
    bool known;
};

/* One way through the code. Every branch is taken both ways, and no instruction twice. */
struct path {
    uint64_t ip;
    struct mp_regs regs;
    size_t slot_count, depth;
    struct slot slots[MAX_SLOTS]; /* the latest stores to the stack */
    uint64_t returns[MAX_CALLS];
};

struct walk {
    const struct mp_arch *arch;
    const struct mp_stop *stop;
    struct mp_foreseen *out;
    size_t step_count, path_count, reads;
    uint64_t steps[MAX_STEPS];
    struct path paths[MAX_PATHS];
};

static bool visit(struct walk *walk, const struct path *path)
{
    uint64_t step = path->ip ^ (path->depth ? path->returns[path->depth - 1] << 16 : 0);
    for (size_t i = 0; i < walk->step_count; i++)
        if (walk->steps[i] == step)
            return false;
    if (walk->step_count == MAX_STEPS)
        return false;
    walk->steps[walk->step_count++] = step;
    return true;
}

static bool load(struct walk *walk, const struct path *path, uint64_t address, unsigned size,
                 uint64_t *value)
{
    for (size_t i = path->slot_count; i-- > 0 && i + MAX_SLOTS >= path->slot_count;) {
        const struct slot *slot = &path->slots[i % MAX_SLOTS];
        if (slot->address == address) {
            *value = slot->value;
            return slot->known;
        }
    }
    return walk->reads++ < MAX_READS &&
           walk->stop->read(walk->stop->context, address, size, value) != MP_TRUST_NONE;
}

static void store(struct walk *walk, struct path *path, const struct mp_insn *insn,
                  uint64_t address)
{
    const struct mp_arch *arch = walk->arch;
    uint64_t height = address - walk->stop->regs.value[arch->stack_pointer] + 4096;
    if (height < 2 * UINT64_C(4096) || insn->operands[0].sum.base == arch->stack_pointer) {
        uint8_t reg = insn->stored_reg;
        if (reg != MP_NO_REG)
            path->slots[path->slot_count++ % MAX_SLOTS] =
                (struct slot){address, path->regs.value[reg], mp_regs_has(&path->regs, reg)};
        return;
    }
    struct mp_foreseen *out = walk->out;
    for (size_t i = 0; i < out->count; i++)
        if (out->at[i].address / 64 == address / 64)
            return;
    if (out->count < MP_MAX_FORESEEN && address > UINT16_MAX) {
        out->at[out->count].ip = insn->address;
        out->at[out->count++].address = address;
    }
}

/* Applies an instruction to the registers, and gives what it loaded, or 0. */
static uint64_t execute(struct walk *walk, struct path *path, const struct mp_insn *insn)
{
    const struct mp_effect *effect = &insn->effect;
    const struct mp_operand *operand = insn->operand_count ? insn->operands : NULL;
    struct mp_regs *regs = &path->regs;
    if (operand && operand->thread_local)
        regs->thread_pointer = walk->stop->thread_pointer(walk->stop->context);
    uint64_t address = 0, loaded = 0, result = 0;
    bool addressed = operand && mp_operand_address(operand, regs, &address);
    bool loads = (effect->reg != MP_NO_REG && effect->loads) ||
                 (insn->flow >= MP_FLOW_JUMP && !insn->target);
    bool has_loaded = loads && addressed && operand->op & MP_OP_LOAD && operand->size <= 8 &&
                      load(walk, path, address, operand->size, &loaded);
    bool has_result = effect->reg != MP_NO_REG && mp_sum_value(&effect->sum, regs, &result) &&
                      (!effect->loads || has_loaded);
    if (addressed && operand->op & MP_OP_STORE)
        store(walk, path, insn, address);

    uint8_t sp = walk->arch->stack_pointer;
    regs->known &= ~(insn->writes & ~(insn->stack_change ? 1U << sp : 0));
    regs->value[sp] += (uint64_t)(int64_t)insn->stack_change;
    if (has_result && effect->loads)
        result += mp_extend(loaded, operand->size, effect->load_signed);
    if (has_result)
        mp_regs_set(regs, effect->reg, result & effect->mask);
    return has_loaded ? loaded : 0;
}

static struct path *fork_path(struct walk *walk, const struct path *path, uint64_t ip)
{
    if (walk->path_count == MAX_PATHS || !ip)
        return NULL;
    struct path *other = &walk->paths[walk->path_count++];
    *other = *path;
    other->ip = ip;
    return other;
}

/*
 * Looks into the callee on a path of its own, and goes on as if it had returned. The registers
 * stay, since a compiler keeps values in those that it knows the callee to leave alone.
 */
static void call(struct walk *walk, struct path *path, const struct mp_insn *insn, uint64_t target)
{
    struct path *callee = path->depth < MAX_CALLS ? fork_path(walk, path, target) : NULL;
    if (callee)
        callee->returns[callee->depth++] = path->ip;
    path->regs.value[walk->arch->stack_pointer] -= (uint64_t)(int64_t)insn->stack_change;
}

void mp_look_ahead(const struct mp_arch *arch, const struct mp_stop *stop,
                   struct mp_cursor (*code)(void *context, uint64_t address),
                   struct mp_foreseen *out)
{
    struct walk walk = {.arch = arch, .stop = stop, .out = out, .path_count = 1};
    walk.paths[0] = (struct path){.ip = stop->ip, .regs = stop->regs};
    out->count = 0;
    while (walk.path_count) {
        struct path path = walk.paths[0];
        memmove(walk.paths, walk.paths + 1, --walk.path_count * sizeof(path));
        struct mp_insn insn;
        while (path.ip && visit(&walk, &path) &&
               arch->decode(code(stop->context, path.ip), path.ip, &insn)) {
            uint64_t loaded = execute(&walk, &path, &insn),
                     target = insn.target ? insn.target : loaded;
            path.ip += insn.length;
            switch (insn.flow) {
            case MP_FLOW_NEXT: break;
            case MP_FLOW_BRANCH: fork_path(&walk, &path, target); break;
            case MP_FLOW_JUMP: path.ip = target; break;
            case MP_FLOW_CALL: call(&walk, &path, &insn, target); break;
            case MP_FLOW_RETURN: path.ip = path.depth ? 0 : target; break;
            case MP_FLOW_STOP: path.ip = 0; break;
            }
        }
    }
}
