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
    if (!dwarf_attr(die, DW_AT_location, &location) ||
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

/* Steps through the variables of all scopes, the innermost first. Zero `die` and `scope` first. */
static bool next_local(struct mp_scopes *scopes, size_t *scope, Dwarf_Die *die, Dwarf_Op **ops,
                       size_t *count)
{
    while (*scope < scopes->count) {
        if ((die->addr ? dwarf_siblingof(die, die)
                       : dwarf_child(&scopes->at[scopes->count - 1 - *scope], die)) != 0) {
            die->addr = NULL;
            ++*scope;
            continue;
        }
        Dwarf_Attribute location;
        int tag = dwarf_tag(die);
        if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
            dwarf_attr(die, DW_AT_location, &location) &&
            dwarf_getlocation_addr(&location, scopes->address, ops, count, 1) == 1 && *count)
            return true;
    }
    return false;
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

static struct place frame_base(struct mp_binary *binary, const struct mp_arch *arch,
                               struct mp_scopes *scopes)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    Dwarf_Addr bias;
    MP_AUTOFREE Dwarf_Frame *frame = NULL;
    if (!scopes->count ||
        dwarf_getlocation_addr(dwarf_attr(scopes->at, DW_AT_frame_base, &attribute),
                               scopes->address, &ops, &count, 1) != 1 ||
        count != 1)
        return (struct place){MP_NO_REG, 0};
    if (ops->atom == DW_OP_call_frame_cfa &&
        (dwarf_cfi_addrframe(dwfl_module_eh_cfi(binary->module, &bias), scopes->address, &frame) !=
             0 ||
         dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1))
        return (struct place){MP_NO_REG, 0};
    return register_plus(arch, ops);
}

bool mp_find_in_frame(struct mp_binary *binary, const struct mp_arch *arch,
                      struct mp_scopes *scopes, uint8_t reg, int64_t displacement,
                      struct mp_variable *variable)
{
    struct place base = frame_base(binary, arch, scopes);
    Dwarf_Op *ops;
    *variable = (struct mp_variable){0};
    for (size_t scope = 0, count; next_local(scopes, &scope, &variable->die, &ops, &count);) {
        bool in_register = ops->atom >= DW_OP_reg0 && ops->atom <= DW_OP_reg31;
        struct place place = ops->atom == DW_OP_fbreg
                                 ? (struct place){base.reg, base.offset + (int64_t)ops->number}
                                 : register_plus(arch, ops);
        variable->offset = (uint64_t)displacement - (uint64_t)place.offset;
        if (count == 1 && !in_register && place.reg == reg &&
            mp_type_of(&variable->die, &variable->type) &&
            variable->offset < mp_type_size(&variable->type))
            return true;
    }
    return false;
}

bool mp_find_pointer_in(const struct mp_arch *arch, struct mp_scopes *scopes, uint8_t reg,
                        struct mp_variable *variable)
{
    struct mp_variable local = {0};
    Dwarf_Op *ops;
    Dwarf_Die pointee;
    uint64_t largest = 0;
    for (size_t scope = 0, count; next_local(scopes, &scope, &local.die, &ops, &count);) {
        struct place place = register_plus(arch, ops);
        bool in_register = count == 1 && ops->atom >= DW_OP_reg0 && ops->atom <= DW_OP_reg31;
        local.offset = -(uint64_t)place.offset;
        if (place.reg == reg && (in_register || (count == 2 && ops[1].atom == DW_OP_stack_value)) &&
            mp_type_of(&local.die, &local.type) && mp_type_pointee(&local.type, &pointee) &&
            mp_type_size(&pointee) >= largest) {
            largest = mp_type_size(&pointee);
            *variable = local;
        }
    }
    return largest;
}
