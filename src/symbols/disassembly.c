#include "symbols/disassembly.h"

#include <inttypes.h>

/* The symbol whose address the dynamic linker puts in a slot, or NULL. */
static const char *import_at(struct mp_binary *binary, uint64_t slot)
{
    GElf_Shdr header, table_header;
    GElf_Rela entry;
    GElf_Sym symbol;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
            continue;
        Elf_Scn *table = elf_getscn(binary->elf, header.sh_link);
        Elf_Data *entries = elf_getdata(section, NULL);
        for (int i = 0; gelf_getrela(entries, i, &entry); i++)
            if (entry.r_offset == slot && GELF_R_SYM(entry.r_info) &&
                gelf_getshdr(table, &table_header) &&
                gelf_getsym(elf_getdata(table, NULL), (int)GELF_R_SYM(entry.r_info), &symbol))
                return elf_strptr(binary->elf, table_header.sh_link, symbol.st_name);
    }
    return NULL;
}

/* A call to a library goes through a slot: at once, or by way of a stub that starts with a jump. */
static const char *import_called(const struct mp_arch *arch, struct mp_binary *binary,
                                 uint64_t address)
{
    enum { MOST_STEPS = 3 }; /* the call, a landing pad, and the jump */
    struct mp_insn insn;
    for (int step = 0;
         step < MOST_STEPS && arch->decode(mp_binary_bytes(binary, address), address, &insn);
         step++) {
        bool leaves = insn.flow == MP_FLOW_CALL || insn.flow == MP_FLOW_JUMP;
        if (leaves && !insn.target) {
            uint64_t slot;
            free(arch->format(mp_binary_bytes(binary, address), address, &slot));
            return slot ? import_at(binary, slot) : NULL;
        }
        if (leaves != (step == 0))
            return NULL;
        address = leaves ? insn.target : address + insn.length;
    }
    return NULL;
}

/* The slot that a stub loads its target from, where that takes several instructions; or 0. */
static uint64_t slot_of_stub(const struct mp_arch *arch, struct mp_binary *binary, uint64_t address)
{
    enum { MOST_STEPS = 6 }; /* with a landing pad and an authentication */
    struct mp_regs regs = {0};
    struct mp_insn insn;
    uint64_t slot = 0, value;
    for (int step = 0;
         step < MOST_STEPS && arch->decode(mp_binary_bytes(binary, address), address, &insn);
         step++, address += insn.length) {
        if (insn.flow != MP_FLOW_NEXT)
            return insn.flow == MP_FLOW_JUMP && !insn.target ? slot : 0;
        if (insn.operand_count && !mp_operand_address(insn.operands, &regs, &slot))
            return 0;
        if (!insn.operand_count && insn.effect.reg != MP_NO_REG &&
            mp_sum_value(&insn.effect.sum, &regs, &value))
            mp_regs_set(&regs, insn.effect.reg, value);
    }
    return 0;
}

const char *mp_disassemble(struct mp_arena *arena, const struct mp_arch *arch,
                           struct mp_binary *binary, const struct mp_symbol *function,
                           uint64_t address)
{
    uint64_t named;
    MP_AUTOFREE char *text = arch->format(mp_binary_bytes(binary, address), address, &named);
    struct mp_symbol *symbol = named ? mp_binary_object(binary, named) : NULL;
    if (named && !symbol)
        symbol = mp_binary_function(binary, named);
    const char *import = !named || symbol ? NULL
                         : arch->builds_addresses
                             ? import_at(binary, slot_of_stub(arch, binary, named))
                             : import_called(arch, binary, address);
    if (import)
        return mp_arena_format(arena, "%s <%s>", text,
                               mp_demangle(&binary->search->strings, import));
    if (!symbol || (symbol == function && named != symbol->start))
        return mp_arena_format(arena, "%s", text);
    return mp_arena_format(arena, named == symbol->start ? "%s <%s>" : "%s <%s+%#" PRIx64 ">", text,
                           mp_symbol_name(binary, symbol), named - symbol->start);
}
