#include "symbols/dwarf/operand_variable.h"

#include "base/file.h"
#include "code/arm64/outline_atomics.h"
#include "code/routine.h"
#include "symbols/dwarf/variables.h"

enum { MAX_DEPTH = 10, MAX_SEARCHED = 2048, LARGEST_FUNCTION = 1 << 20 };

struct tracer {
    struct mp_binary *binary;
    struct mp_strings *strings;
    const struct mp_routine *routine;
    unsigned depth, budget;
    unsigned loads; /* how many loads lie between the value being traced and the access */
};

const char *mp_operand_variable_text(struct mp_strings *strings,
                                     const struct mp_operand_variable *variable,
                                     const struct mp_path *path)
{
    const char *steps = mp_path_text(strings, path), *name = variable->name;
    Dwarf_Die type = variable->type;
    if (!name) {
        name = mp_type_name(strings, &type);
        name += mp_starts_with(name, "struct ") ? 7 : 0;
    }
    MP_AUTOFREE char *bracketed =
        *name == '*' && !variable->direct ? mp_format("(%s)", name) : NULL;
    name = bracketed ? bracketed : name;
    MP_AUTOFREE char *text = variable->direct || !variable->name ? mp_format("%s%s", name, steps)
                             : variable->indexed                 ? mp_format("%s[*]%s", name, steps)
                             : *steps == '.' ? mp_format("%s->%s", name, steps + 1)
                                             : mp_format(*steps ? "(*%s)%s" : "*%s%s", name, steps);
    return mp_intern(strings, text);
}

static bool defines(const struct mp_routine *routine, const struct mp_insn *insn, uint8_t reg)
{
    return insn->writes >> reg & 1 ||
           (insn->flow == MP_FLOW_CALL && reg == routine->arch->result_reg);
}

/* Whether the instruction only adds a constant to `reg`, as a loop does to advance a pointer. */
static bool is_step(const struct mp_insn *insn, uint8_t reg)
{
    const struct mp_effect effect = mp_insn_effect(insn, reg);
    const struct mp_sum *sum = &effect.sum;
    return insn->flow != MP_FLOW_CALL && effect.reg == reg && effect.mask == UINT64_MAX &&
           !effect.loads && !insn->stack_change &&
           (sum->index == MP_NO_REG
                ? sum->base == reg
                : sum->base == MP_NO_REG && sum->index == reg && sum->scale == 1);
}

static void enqueue(struct mp_table *seen, uint64_t address)
{
    if (!mp_table_find_word(seen, address))
        mp_table_insert(seen, &address);
}

/*
 * Finds the instruction that sets the value which `reg` has at `address`, and fails unless there is
 * exactly one. With `past_steps`, a step (see is_step()) later in the same loop is ignored, and a
 * value passed in by the caller counts as set by an instruction of length 0.
 */
static bool find_definition(const struct mp_routine *routine, uint64_t address, uint8_t reg,
                            bool past_steps, struct mp_insn *definition)
{
    MP_AUTO(mp_table_deinit) struct mp_table seen = MP_TABLE(uint64_t, 1);
    size_t found = 0;
    enqueue(&seen, address);
    for (size_t next = 0; next < seen.count && found < 2; next++) {
        uint64_t at = *(uint64_t *)mp_table_at(&seen, next);
        size_t count;
        const struct mp_edge *edges = mp_routine_edges(routine, at, &count);
        for (size_t i = 0; i < count; i++)
            enqueue(&seen, routine->start + edges[i].source);
        struct mp_insn insn;
        if (past_steps && at == routine->start) {
            if (!found++)
                *definition = (struct mp_insn){.address = at};
            continue;
        }
        if (!mp_routine_before(routine, at, &insn) || seen.count > MAX_SEARCHED)
            return false; /* it may come from the caller */
        if (insn.flow == MP_FLOW_JUMP || insn.flow == MP_FLOW_RETURN || insn.flow == MP_FLOW_STOP)
            continue;
        if (!defines(routine, &insn, reg) ||
            (past_steps && insn.address >= address && is_step(&insn, reg)))
            enqueue(&seen, insn.address);
        else if (!found++)
            *definition = insn;
    }
    return found == 1 && !routine->computed_jumps;
}

static bool trace_register(struct tracer *tracer, uint64_t address, uint8_t reg,
                           struct mp_operand_variable *out);

static struct mp_operand_variable whole_variable(struct tracer *tracer,
                                                 struct mp_variable *variable)
{
    const char *name = dwarf_diename(&variable->die);
    return (struct mp_operand_variable){variable->type, variable->offset, .direct = true,
                                        .name = name ? mp_intern(tracer->strings, name) : NULL};
}

static bool is_frame_slot(const struct tracer *tracer, const struct mp_sum *sum)
{
    const struct mp_arch *arch = tracer->routine->arch;
    return sum->base == arch->stack_pointer || sum->base == arch->frame_pointer;
}

/* The value of `reg`, if the code builds it from its own address and constants. */
static bool find_constant(const struct mp_routine *routine, uint64_t address, uint8_t reg,
                          uint64_t *value)
{
    enum { MAX_STEPS = 4 };
    struct mp_insn insn = {.address = address};
    *value = 0;
    for (int i = 0; i < MAX_STEPS && find_definition(routine, insn.address, reg, false, &insn);
         i++) {
        const struct mp_effect effect = mp_insn_effect(&insn, reg);
        const struct mp_sum *sum = &effect.sum;
        if (effect.reg != reg || effect.loads || effect.thread_local || effect.mask != UINT64_MAX ||
            (sum->index != MP_NO_REG && (sum->base != MP_NO_REG || sum->scale != 1)))
            return false;
        *value += (uint64_t)sum->displacement;
        reg = sum->index != MP_NO_REG ? sum->index : sum->base;
        if (reg == MP_NO_REG)
            return effect.relative;
    }
    return false;
}

/*
 * Folds a register that holds a constant address into the displacement. The register alone may
 * point to a page, or to an anchor that several globals share, so only the whole sum identifies a
 * variable.
 */
static bool fold_constant(const struct mp_routine *routine, uint64_t address, struct mp_sum *sum)
{
    uint64_t value;
    if (sum->base == MP_NO_REG || !find_constant(routine, address, sum->base, &value)) {
        if (sum->index == MP_NO_REG || sum->scale != 1 ||
            !find_constant(routine, address, sum->index, &value))
            return false;
        sum->index = sum->base;
    }
    sum->base = MP_NO_REG;
    sum->displacement = (int64_t)((uint64_t)sum->displacement + value);
    return true;
}

static bool trace_global(struct tracer *tracer, uint64_t address, const struct mp_sum *sum,
                         struct mp_operand_variable *out)
{
    struct mp_variable variable;
    const struct mp_symbol *symbol =
        sum->base == MP_NO_REG ? mp_binary_object(tracer->binary, (uint64_t)sum->displacement)
                               : NULL;
    if (!symbol || !mp_find_global(tracer->binary, symbol->start, false, address, &variable))
        return false;
    variable.offset = (uint64_t)sum->displacement - symbol->start;
    *out = whole_variable(tracer, &variable);
    out->indexed = sum->index != MP_NO_REG;
    return true;
}

/* What the address `sum` points into, before the instruction at `address`. */
static bool trace_sum(struct tracer *tracer, uint64_t address, const struct mp_sum *sum,
                      struct mp_operand_variable *out)
{
    struct mp_scopes scopes;
    struct mp_variable variable;
    bool both = sum->base != MP_NO_REG && sum->index != MP_NO_REG;
    if (is_frame_slot(tracer, sum) && mp_debug_scopes(tracer->binary, address, &scopes) &&
        mp_find_in_frame(tracer->binary, tracer->routine->arch, &scopes, sum->base,
                         sum->displacement, &variable)) {
        *out = whole_variable(tracer, &variable);
        out->indexed = both;
        return true;
    }
    struct mp_sum folded = *sum;
    if (tracer->routine->arch->builds_addresses && fold_constant(tracer->routine, address, &folded))
        return trace_global(tracer, address, &folded, out);
    if ((sum->base != MP_NO_REG && trace_register(tracer, address, sum->base, out)) ||
        (sum->index != MP_NO_REG && sum->scale == 1 &&
         trace_register(tracer, address, sum->index, out))) {
        out->offset += (uint64_t)sum->displacement;
        out->indexed |= both;
        return true;
    }
    return trace_global(tracer, address, sum, out);
}

/* Describes the object that the pointer stored in `place` points to. */
static bool dereference(struct tracer *tracer, struct mp_operand_variable place,
                        struct mp_operand_variable *out)
{
    struct mp_path path;
    if (place.offset >= mp_type_size(&place.type))
        return false;
    mp_type_path(tracer->strings, &place.type, place.offset, 8, true, &path);
    struct mp_part *last = path.count ? &path.parts[path.count - 1] : NULL;
    *out = (struct mp_operand_variable){0};
    if ((last ? last->offset : 0) != place.offset ||
        !mp_type_pointee(last ? &last->type : &place.type, &out->type))
        return false;
    /*
     * `hidden` means that the path goes through a base class or a library's internal member. With a
     * run-time index the element that holds the pointer is unknown, so neither it nor a container's
     * contents can be named.
     */
    bool hidden = false;
    for (size_t i = 0; i < path.count; i++)
        hidden |= !path.parts[i].element && !path.parts[i].name;
    if (place.indexed && last && !last->element && !hidden && place.direct)
        return false;
    /* The target of a smart pointer or a vector takes the name of that object, as in the source. */
    if (!place.indexed && hidden && !*mp_path_text(tracer->strings, &path))
        out->name = place.name;
    else if (!place.indexed && (place.direct || last))
        out->name =
            place.name || !hidden ? mp_operand_variable_text(tracer->strings, &place, &path) : NULL;
    return true;
}

/* Whether the instruction sets `base` to something that is not a fixed place in this frame. */
static bool leaves_frame(const struct mp_arch *arch, const struct mp_insn *insn, uint8_t base)
{
    const struct mp_effect *effect = &insn->effect;
    if (!(insn->writes >> base & 1) || insn->stack_change || effect->reg != base)
        return false;
    if (!arch->fixed_frames)
        return effect->sum.index != arch->stack_pointer;
    const struct mp_sum *sum = effect->loads ? &insn->operands[0].sum : &effect->sum;
    return sum->base != arch->stack_pointer || sum->index != MP_NO_REG;
}

/*
 * Traces the register that was stored in a stack slot, if the function stores there only once.
 * Unoptimised code keeps its temporaries and parameters in such slots.
 */
static bool trace_spill(struct tracer *tracer, const struct mp_sum *slot,
                        struct mp_operand_variable *out)
{
    const struct mp_routine *routine = tracer->routine;
    struct mp_insn insn, store = {0};
    size_t stores = 0;
    const struct mp_arch *arch = routine->arch;
    if (!(arch->fixed_frames ? is_frame_slot(tracer, slot) : slot->base == arch->frame_pointer) ||
        slot->index != MP_NO_REG || routine->boundaries.count > 4 * MAX_SEARCHED)
        return false;
    for (uint64_t at = routine->start; mp_routine_at(routine, at, &insn); at += insn.length) {
        const struct mp_sum *sum =
            insn.operand_count && insn.operands[0].op & MP_OP_STORE ? &insn.operands[0].sum : NULL;
        if (leaves_frame(arch, &insn, slot->base))
            return false;
        if (sum && sum->base == slot->base && sum->displacement == slot->displacement && !stores++)
            store = insn;
    }
    return stores == 1 && store.stored_reg != MP_NO_REG &&
           trace_register(tracer, store.address, store.stored_reg, out);
}

/*
 * Of two correct descriptions of one address, keeps in `out` that of the larger object, which says
 * more.
 */
static bool prefer_larger(bool has_out, struct mp_operand_variable *out, bool has_other,
                          struct mp_operand_variable *other)
{
    if (has_other && (!has_out || (mp_type_size(&other->type) > mp_type_size(&out->type) &&
                                   (!other->indexed || !mp_type_is_record(&out->type)))))
        *out = *other;
    return has_out || has_other;
}

static bool trace_definition(struct tracer *tracer, const struct mp_insn *insn, uint8_t reg,
                             struct mp_operand_variable *out)
{
    const struct mp_effect own = mp_insn_effect(insn, reg), *effect = &own;
    struct mp_operand_variable place, spilled;
    struct mp_scopes callee;
    Dwarf_Die result;
    if (!insn->length)
        return trace_register(tracer, insn->address, reg, out);
    if (insn->flow == MP_FLOW_CALL) {
        *out = (struct mp_operand_variable){0};
        return insn->target && mp_debug_scopes(tracer->binary, insn->target, &callee) &&
               callee.count && mp_type_of(callee.at, &result) &&
               mp_type_pointee(&result, &out->type);
    }
    if (effect->reg != reg || effect->mask != UINT64_MAX || insn->stack_change ||
        effect->thread_local)
        return false;
    if (!effect->loads)
        return trace_sum(tracer, insn->address, &effect->sum, out);
    if (mp_insn_element(insn) != 8 || insn->operands[0].thread_local)
        return false;
    struct mp_sum source = insn->operands[0].sum;
    source.displacement += effect->load_offset;
    tracer->loads++;
    bool found =
        trace_sum(tracer, insn->address, &source, &place) && dereference(tracer, place, out);
    tracer->loads--;
    found = prefer_larger(found, out, trace_spill(tracer, &source, &spilled), &spilled);
    if (found)
        out->indexed |= effect->sum.base != MP_NO_REG;
    return found;
}

static bool trace_register(struct tracer *tracer, uint64_t address, uint8_t reg,
                           struct mp_operand_variable *out)
{
    if (tracer->depth == MAX_DEPTH || !tracer->budget ||
        reg == tracer->routine->arch->stack_pointer)
        return false;
    tracer->budget--;
    struct mp_scopes scopes;
    struct mp_variable variable;
    bool found = mp_debug_scopes(tracer->binary, address, &scopes) &&
                 mp_find_pointer_in(tracer->routine->arch, &scopes, reg, &variable);
    if (found) {
        *out = whole_variable(tracer, &variable);
        out->direct = false;
        mp_type_pointee(&variable.type, &out->type);
    }
    struct mp_insn definition;
    struct mp_operand_variable origin;
    tracer->depth++;
    bool single = find_definition(tracer->routine, address, reg, false, &definition);
    /*
     * A pointer that a loop advances has no known offset. That can be checked against its heap
     * block later, but only for the accessed address, not for one that a pointer was loaded from.
     */
    bool cursor = !single && !found && !tracer->loads && address != tracer->routine->start &&
                  find_definition(tracer->routine, address, reg, true, &definition);
    bool traced = (single || cursor) && trace_definition(tracer, &definition, reg, &origin);
    if (traced)
        origin.indexed |= cursor;
    tracer->depth--;
    return prefer_larger(found, out, traced, &origin);
}

/* The register in which a call passes the address to an outline atomic, or MP_NO_REG. */
static uint8_t outline_argument(struct mp_binary *binary, const struct mp_arch *arch,
                                const struct mp_insn *call)
{
    struct mp_insn atomic;
    bool found =
        arch->outlines_atomics && call->flow == MP_FLOW_CALL && call->target &&
        mp_outline_atomic(arch, mp_binary_bytes(binary, call->target), call->target, &atomic);
    return found ? atomic.operands[0].sum.base : MP_NO_REG;
}

bool mp_find_operand_variable(struct mp_binary *binary, uint64_t address, bool argument,
                              struct mp_operand_variable *variable)
{
    struct mp_range bounds;
    struct mp_scopes scopes;
    GElf_Ehdr header;
    const struct mp_arch *arch =
        gelf_getehdr(binary->elf, &header) ? mp_arch_find(header.e_machine) : NULL;
    if (!arch || !mp_debug_scopes(binary, address, &scopes) ||
        !mp_binary_function_bounds(binary, address, &bounds) ||
        bounds.end - bounds.start > LARGEST_FUNCTION)
        return false;
    MP_AUTO(mp_routine_deinit) struct mp_routine routine;
    struct mp_cursor bytes = mp_binary_bytes(binary, bounds.start);
    mp_routine_init(&routine, arch, bounds.start, mp_take(&bytes, bounds.end - bounds.start), NULL);
    struct tracer tracer = {binary, &binary->search->strings, &routine, .budget = 64};
    struct mp_insn insn;
    if (!(argument ? mp_routine_before(&routine, address + 1, &insn)
                   : mp_routine_at(&routine, address, &insn)))
        return false;
    uint8_t outlined = outline_argument(binary, arch, &insn);
    if (outlined != MP_NO_REG)
        return trace_register(&tracer, insn.address, outlined, variable);
    if (argument)
        return insn.flow == MP_FLOW_CALL &&
               trace_register(&tracer, insn.address, arch->argument_reg, variable);
    return insn.operand_count == 1 && mp_insn_data(&insn) && !insn.operands[0].thread_local &&
           trace_sum(&tracer, address, &insn.operands[0].sum, variable);
}
