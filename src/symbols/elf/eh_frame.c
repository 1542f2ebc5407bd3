/* Where functions begin and end, from .eh_frame, which stripping leaves in place. */
#include "symbols/elf/binary.h"

#include <dwarf.h>

/* Reads a number in one of the fixed-size encodings, which are all that linkers emit. */
static uint64_t take_encoded(struct mp_cursor *in, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_udata4: return mp_u32(in);
    case DW_EH_PE_sdata4: return (uint64_t)(int32_t)mp_u32(in);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: return mp_u64(in);
    default: in->failed = true; return 0;
    }
}

static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z')
        return DW_EH_PE_absptr;
    struct mp_cursor data = mp_cursor(cie->augmentation_data, cie->augmentation_data_size, false);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            return mp_u8(&data);
        if (*letter == 'P')
            take_encoded(&data, mp_u8(&data));
        else if (*letter == 'L')
            mp_u8(&data);
    }
    return DW_EH_PE_absptr;
}

static Elf_Data *find_eh_frame(Elf *elf, uint64_t *address)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && strcmp(name, ".eh_frame") == 0 && header.sh_type != SHT_NOBITS) {
            *address = header.sh_addr;
            return elf_rawdata(section, NULL);
        }
    }
    return NULL;
}

static int by_start(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_range *)left)->start,
                      ((const struct mp_range *)right)->start);
}

static void read_frames(struct mp_binary *binary)
{
    uint64_t address;
    Elf_Data *data = find_eh_frame(binary->elf, &address);
    const unsigned char *ident = (const unsigned char *)elf_getident(binary->elf, NULL);
    Dwarf_CFI_Entry entry, common;
    Dwarf_Off next, unused;
    for (Dwarf_Off at = 0; data && dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0;
         at = next) {
        if (dwarf_cfi_cie_p(&entry) ||
            dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &unused, &common) != 0 ||
            !dwarf_cfi_cie_p(&common))
            continue;
        uint8_t encoding = address_encoding(&common.cie);
        struct mp_cursor in = {entry.fde.start, entry.fde.end, false, false};
        uint64_t start = take_encoded(&in, encoding), size = take_encoded(&in, encoding);
        if ((encoding & 0x70) == DW_EH_PE_pcrel)
            start += address + (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);
        /* A signal frame starts a byte early, in the middle of an instruction. */
        if (!in.failed && size && !strchr(common.cie.augmentation, 'S'))
            mp_vec_push(&binary->frames, {start, start + size});
    }
    mp_vec_sort(&binary->frames, by_start);
}

bool mp_binary_function_bounds(struct mp_binary *binary, uint64_t address, struct mp_range *bounds)
{
    if (!mp_binary_open(binary))
        return false;
    if (!binary->frames_read)
        read_frames(binary);
    binary->frames_read = true;
    size_t rank = mp_vec_rank(&binary->frames, start, address);
    if (rank && address < binary->frames.at[rank - 1].end) {
        *bounds = binary->frames.at[rank - 1];
        return true;
    }
    const struct mp_symbol *symbol = mp_binary_function(binary, address);
    if (symbol)
        *bounds = (struct mp_range){symbol->start, symbol->start + symbol->size};
    return symbol;
}
