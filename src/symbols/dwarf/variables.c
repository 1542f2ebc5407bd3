#include "symbols/dwarf/variables.h"

#include "symbols/dwarf/types.h"

#include <dwarf.h>

enum { MAX_DEPTH = 64, UNPLACED = 2 };

struct global {
    /* The key. For a variable without a location, it is the interned name and UNPLACED. */
    uint64_t address, thread_local;
    Dwarf_Die die;
    size_t same_name_count;
};

/* Go writes an expression as a plain block, which libdw refuses. A short one has the same bytes. */
static Dwarf_Attribute *expression_of(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    if (!dwarf_attr(die, name, attribute))
        return NULL;
    if (attribute->form == DW_FORM_block1 && dwarf_formblock(attribute, &block) == 0 &&
        block.length <= INT8_MAX)
        attribute->form = DW_FORM_exprloc;
    return attribute;
}

static bool constant_of(Dwarf_Attribute *location, Dwarf_Op *op, uint64_t *value)
{
    Dwarf_Attribute indexed;
    *value = op->number;
    if (op->atom == DW_OP_addrx || op->atom == DW_OP_GNU_addr_index)
        return dwarf_getlocation_attr(location, op, &indexed) == 0 &&
               dwarf_formaddr(&indexed, value) == 0;
    return op->atom == DW_OP_addr || op->atom == DW_OP_const8u || op->atom == DW_OP_const4u;
}

static void add_global(struct mp_table *globals, Dwarf_Die *die)
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;
    uint64_t address;
    if (!expression_of(die, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &ops, &count) != 0 || !count ||
        !constant_of(&location, ops, &address))
        return;
    bool thread_local = count == 2 && (ops[1].atom == DW_OP_form_tls_address ||
                                       ops[1].atom == DW_OP_GNU_push_tls_address);
    if (count == 1 || thread_local)
        ((struct global *)mp_table_get(globals, MP_KEY(address, thread_local)))->die = *die;
}

/* GCC for arm64 gives a thread-local no location, so it is matched to its symbol by name. */
static void add_unplaced(struct mp_binary *binary, Dwarf_Die *die)
{
    Dwarf_Attribute linkage;
    if (!binary->tls.p_memsz || dwarf_hasattr(die, DW_AT_location) ||
        dwarf_hasattr(die, DW_AT_declaration) || dwarf_hasattr(die, DW_AT_const_value))
        return;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &linkage));
    name = name ? name : dwarf_diename(die);
    if (!name)
        return;
    struct global *global = mp_table_get(
        &binary->globals, MP_KEY((uintptr_t)mp_intern(&binary->search->strings, name), UNPLACED));
    global->die = *die;
    global->same_name_count++;
}

static struct global *find_unplaced(struct mp_binary *binary, uint64_t offset)
{
    const struct mp_symbol *symbol = mp_binary_thread_local(binary, offset);
    const char *name = symbol ? mp_intern(&binary->search->strings, symbol->raw_name) : NULL;
    struct global *found = mp_table_find(&binary->globals, MP_KEY((uintptr_t)name, UNPLACED));
    Dwarf_Die type;
    Dwarf_Word size;
    return symbol && found && found->same_name_count == 1 && mp_type_of(&found->die, &type) &&
                   dwarf_aggregate_size(&type, &size) == 0 && size == symbol->size
               ? found
               : NULL;
}

static void index_globals(struct mp_binary *binary, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    for (int more = depth < MAX_DEPTH ? dwarf_child(parent, &die) : 1; more == 0;
         more = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variable && (!depth || dwarf_tag(parent) == DW_TAG_namespace))
            add_unplaced(binary, &die);
        if (tag == DW_TAG_variable)
            add_global(&binary->globals, &die);
        else if (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
                 tag == DW_TAG_lexical_block)
            index_globals(binary, &die, depth + 1);
    }
}

bool mp_find_global(struct mp_binary *binary, uint64_t start, bool thread_local, uint64_t hint,
                    struct mp_variable *variable)
{
    Dwarf_Addr bias;
    if (!mp_binary_dwarf(binary, &bias))
        return false;
    if (!binary->globals.key_words)
        binary->globals = MP_TABLE(struct global, 2);
    const uint64_t key[] = {thread_local ? start : start - bias, thread_local};
    struct global *found;
    /* A large program's units are read only until the variable turns up. */
    for (Dwarf_Die unit; !(found = mp_table_find(&binary->globals, key)) &&
                         mp_debug_unread_unit(binary, hint, &unit);)
        index_globals(binary, &unit, 0);
    if (!found && thread_local)
        found = find_unplaced(binary, start);
    if (found)
        *variable = (struct mp_variable){found->die};
    return found && mp_type_of(&variable->die, &variable->type);
}

struct place {
    uint8_t reg;
    int64_t offset;
};

static struct place register_plus(const struct mp_arch *arch, const Dwarf_Op *op)
{
    if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
        return (struct place){mp_arch_from_dwarf(arch, op->atom - DW_OP_reg0), 0};
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return (struct place){mp_arch_from_dwarf(arch, op->atom - DW_OP_breg0),
                              (int64_t)op->number};
    if (op->atom == DW_OP_bregx)
        return (struct place){mp_arch_from_dwarf(arch, (unsigned)op->number), (int64_t)op->number2};
    return (struct place){MP_NO_REG, 0};
}

/* Go has no .eh_frame, and describes its frames in .debug_frame. */
static struct place frame_address(struct mp_binary *binary, const struct mp_arch *arch,
                                  Dwarf_Addr address)
{
    Dwarf_Op *ops;
    size_t count;
    Dwarf_Addr bias;
    MP_AUTOFREE Dwarf_Frame *frame = NULL;
    if ((dwarf_cfi_addrframe(dwfl_module_eh_cfi(binary->module, &bias), address, &frame) != 0 &&
         dwarf_cfi_addrframe(dwfl_module_dwarf_cfi(binary->module, &bias), address, &frame) != 0) ||
        dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1)
        return (struct place){MP_NO_REG, 0};
    return register_plus(arch, ops);
}

bool mp_same_stack_depth(struct mp_binary *binary, const struct mp_arch *arch, uint64_t one,
                         uint64_t other)
{
    const struct place a = frame_address(binary, arch, one), b = frame_address(binary, arch, other);
    return a.reg == arch->stack_pointer && b.reg == a.reg && a.offset == b.offset;
}

static struct place frame_base(struct mp_binary *binary, const struct mp_arch *arch,
                               struct mp_scopes *scopes)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    if (!scopes->count ||
        dwarf_getlocation_addr(expression_of(scopes->at, DW_AT_frame_base, &attribute),
                               scopes->address, &ops, &count, 1) != 1 ||
        count != 1)
        return (struct place){MP_NO_REG, 0};
    return ops->atom == DW_OP_call_frame_cfa ? frame_address(binary, arch, scopes->address)
                                             : register_plus(arch, ops);
}

/* Reads the location of one piece, if it is no more than a register and a constant. */
static bool locate(const struct mp_arch *arch, struct place base, const Dwarf_Op *ops, size_t count,
                   struct mp_local *local)
{
    if (!count)
        return false;
    const bool in_register = ops->atom >= DW_OP_reg0 && ops->atom <= DW_OP_reg31,
               computed = ops[count - 1].atom == DW_OP_stack_value;
    struct place place =
        ops->atom == DW_OP_fbreg ? (struct place){base.reg, base.offset + (int64_t)ops->number}
        : ops->atom == DW_OP_call_frame_cfa && mp_language_of(&local->die)->id == MP_GO
            ? base
            : register_plus(arch, ops);
    size_t used = 1 + computed;
    if (count > used && ops[1].atom == DW_OP_plus_uconst) {
        place.offset += (int64_t)ops[1].number;
        used++;
    }
    local->reg = place.reg;
    local->displacement = place.offset;
    local->in_memory = !in_register && !computed;
    return used == count && place.reg != MP_NO_REG;
}

static void add_pieces(const struct mp_arch *arch, struct place base, Dwarf_Addr address,
                       struct mp_local local, mp_locals *locals)
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;
    if (!expression_of(&local.die, DW_AT_location, &location) ||
        dwarf_getlocation_addr(&location, address, &ops, &count, 1) != 1 ||
        !mp_type_of(&local.die, &local.type))
        return;
    for (size_t first = 0, end; first < count; first = end + 1, local.offset += local.size) {
        for (end = first; end < count && ops[end].atom != DW_OP_piece; end++)
            if (ops[end].atom == DW_OP_bit_piece)
                return;
        local.size = end < count ? ops[end].number : mp_type_size(&local.type);
        if (locate(arch, base, ops + first, end - first, &local))
            mp_vec_push(locals, local);
    }
}

mp_locals mp_find_locals(struct mp_binary *binary, const struct mp_arch *arch,
                         struct mp_scopes *scopes, size_t count)
{
    const struct place base = frame_base(binary, arch, scopes);
    mp_locals locals = {0};
    for (size_t scope = count; scope-- > 0;) {
        struct mp_local local = {.scope = scope};
        for (int more = dwarf_child(&scopes->at[scope], &local.die); more == 0;
             more = dwarf_siblingof(&local.die, &local.die)) {
            const int tag = dwarf_tag(&local.die);
            if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
                add_pieces(arch, base, scopes->address, local, &locals);
        }
    }
    return locals;
}

bool mp_find_named_local(struct mp_scopes *scopes, const char *name, struct mp_variable *variable)
{
    for (size_t scope = scopes->count; scope-- > 0;) {
        for (int more = dwarf_child(&scopes->at[scope], &variable->die); more == 0;
             more = dwarf_siblingof(&variable->die, &variable->die)) {
            const char *own =
                dwarf_tag(&variable->die) == DW_TAG_variable ? dwarf_diename(&variable->die) : NULL;
            if (own && strcmp(own, name) == 0)
                return mp_type_of(&variable->die, &variable->type);
        }
    }
    return false;
}
