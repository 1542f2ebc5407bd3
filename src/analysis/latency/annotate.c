#include "analysis/latency/annotate.h"

#include "analysis/latency/levels.h"
#include "analysis/report/keys.h"
#include "base/file.h"
#include "profile/site.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdio.h>

enum { PLAIN, STORE, KINDS };
enum { LEVEL, DATA, ASPECTS, MAX_SUGGESTIONS = 5, LARGEST_SOURCE = 16 << 20 };

struct function {
    struct mp_symbol *symbol;
    struct mp_binary *binary;
    uint64_t weight;
};

struct spot {
    uint64_t address;
    uint64_t samples, weights[KINDS], latency, timed;
    struct {
        const char *text;
        uint64_t weight;
    } top[ASPECTS];
};

static int heaviest_first(const void *left, const void *right)
{
    return MP_COMPARE(((const struct function *)right)->weight,
                      ((const struct function *)left)->weight);
}

static struct mp_error *choose_function(struct mp_profile *profile, const char *name,
                                        struct function *chosen)
{
    MP_AUTO(mp_table_deinit) struct mp_table functions = MP_TABLE(struct function, 1);
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    struct mp_step step;
    for (mp_profile_begin(profile, &step); mp_profile_next(profile, &step);) {
        struct mp_site *site =
            step.sample ? mp_site_at(profile, mp_site_find(profile, step.space, step.sample->ip))
                        : NULL;
        if (site && mp_site_symbol(site)) {
            struct function *function = mp_table_get(&functions, MP_KEY((uintptr_t)site->symbol));
            function->binary = site->binary;
            function->weight += step.weight;
        }
    }
    mp_table_sort(&functions, heaviest_first);
    const char *similar = "", *hottest = "";
    size_t matches = 0, listed = 0;
    mp_table_each (struct function, function, &functions) {
        const char *own = mp_symbol_name(function->binary, function->symbol);
        if (!name || strcmp(own, name) == 0 || strcmp(function->symbol->raw_name, name) == 0) {
            *chosen = *function;
            return NULL;
        }
        if (strcasestr(own, name) && matches++ < MAX_SUGGESTIONS) {
            *chosen = *function;
            similar = mp_arena_format(&arena, "%s%s%s", similar, *similar ? ", " : "", own);
        }
        if (listed++ < MAX_SUGGESTIONS)
            hottest = mp_arena_format(&arena, "%s%s%s", hottest, *hottest ? ", " : "", own);
    }
    if (!functions.count)
        return mp_error(MP_ERROR_UNSUPPORTED, "no sample lies in a function with a name. The "
                                              "binaries are stripped or missing: see --symfs.");
    if (matches > 1)
        return mp_error(
            MP_ERROR_USAGE,
            "several sampled functions have '%s' in their name. Choose one, such as: %s.", name,
            similar);
    return matches ? NULL
                   : mp_error(MP_ERROR_UNSUPPORTED,
                              "no sampled function is called '%s'; it may have been inlined. The "
                              "costliest are: %s.",
                              name, hottest);
}

static void add_aspect(struct mp_table *tallies, struct spot *spot, int aspect, const char *text,
                       uint64_t weight)
{
    uint64_t *tally = mp_table_get(tallies, MP_KEY(spot->address, (uintptr_t)text));
    tally[2] += weight;
    if (tally[2] > spot->top[aspect].weight) {
        spot->top[aspect].text = text;
        spot->top[aspect].weight = tally[2];
    }
}

static struct mp_error *find_spots(struct mp_profile *profile, const struct function *function,
                                   struct mp_table *spots, uint64_t *totals)
{
    MP_AUTO(mp_table_deinit) struct mp_table tallies = MP_TABLE(uint64_t[3], 2);
    MP_AUTO(mp_key_context_deinit) struct mp_key_context context = {0};
    const struct mp_key *level;
    MP_TRY(mp_key_find("mem", &level));
    MP_TRY(mp_key_context_init(&context, profile, NULL, 0));
    struct mp_step step;
    for (mp_profile_begin(profile, &step); mp_profile_next(profile, &step);) {
        struct mp_site *site =
            step.sample ? mp_site_at(profile, mp_site_find(profile, step.space, step.sample->ip))
                        : NULL;
        uint64_t address;
        int kind =
            profile->measure == MP_MEASURE_LATENCY && step.source.op == MP_OP_STORE ? STORE : PLAIN;
        totals[kind] += site ? step.weight : 0;
        if (!site || mp_site_symbol(site) != function->symbol || !mp_site_address(site, &address))
            continue;
        struct spot *spot = mp_table_get(spots, &address);
        spot->samples++;
        spot->weights[kind] += step.weight;
        spot->latency += step.sample->weight;
        spot->timed += step.sample->weight != 0;
        if (!step.sample->addr)
            continue;
        mp_key_context_focus(&context, &step);
        add_aspect(&tallies, spot, LEVEL,
                   mp_key_value_text(&context, (uint32_t)mp_key_value(&context, level)),
                   step.weight);
        const char *data = (const char *)(uintptr_t)mp_data_aspect(&context, &step, MP_DATA_NAME);
        /* Of a walk through an array, one element or address says less than the whole. */
        if (mp_starts_with(data, "0x") || strstr(data, " +0x"))
            data = (const char *)(uintptr_t)mp_data_aspect(&context, &step, MP_DATA_OBJECT);
        else if (strchr(data, '[') && strchr(data, ']') && spot->top[DATA].text &&
                 spot->top[DATA].text != data)
            data = mp_profile_text(profile, "%.*s[*%s", (int)strcspn(data, "["), data,
                                   strchr(data, ']'));
        add_aspect(&tallies, spot, DATA, data, step.weight);
    }
    return NULL;
}

static const char *source_line(struct mp_annotation *annotation, struct mp_binary *binary,
                               uint64_t address, const struct mp_frame *frame)
{
    struct mp_scopes scopes;
    Dwarf_Attribute attribute;
    const char *directory =
        frame->file[0] != '/' && mp_debug_scopes(binary, address, &scopes)
            ? dwarf_formstring(dwarf_attr(&scopes.unit, DW_AT_comp_dir, &attribute))
            : NULL;
    MP_AUTOFREE char *path = mp_format("%s/%s", directory ? directory : "", frame->file);
    int fd = mp_open_regular(path);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    char line[512];
    unsigned number = 1;
    const char *found = NULL;
    while (file && !found && ftell(file) < LARGEST_SOURCE && fgets(line, sizeof(line), file)) {
        const char *text = line + strspn(line, " \t");
        if (number == frame->line)
            found = mp_arena_text(&annotation->arena, text, strcspn(text, "\r\n"));
        number += strchr(line, '\n') != NULL;
    }
    if (file)
        fclose(file);
    return found;
}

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

/* The instruction, with the name of the code or data that it refers to. */
static const char *disassemble(struct mp_annotation *annotation, const struct mp_arch *arch,
                               const struct function *function, uint64_t address)
{
    struct mp_binary *binary = function->binary;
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
        return mp_arena_format(&annotation->arena, "%s <%s>", text,
                               mp_demangle(&binary->search->strings, import));
    if (!symbol || (symbol == function->symbol && named != symbol->start))
        return mp_arena_format(&annotation->arena, "%s", text);
    return mp_arena_format(&annotation->arena,
                           named == symbol->start ? "%s <%s>" : "%s <%s+%#" PRIx64 ">", text,
                           mp_symbol_name(binary, symbol), named - symbol->start);
}

struct mp_error *mp_annotate(struct mp_profile *profile, const char *name,
                             struct mp_annotation *annotation)
{
    struct function function = {0};
    MP_AUTO(mp_table_deinit) struct mp_table spots = MP_TABLE(struct spot, 1);
    MP_AUTO(mp_table_deinit) struct mp_table targets = MP_TABLE(uint64_t, 1);
    *annotation = (struct mp_annotation){0};
    MP_TRY(choose_function(profile, name, &function));
    GElf_Ehdr header;
    const struct mp_arch *arch = function.binary && gelf_getehdr(function.binary->elf, &header)
                                     ? mp_arch_find(header.e_machine)
                                     : NULL;
    if (!arch)
        return mp_error(MP_ERROR_UNSUPPORTED,
                        "there is no x86-64 or arm64 code for that function. Use "
                        "memprof report --sort srcline instead.");
    mp_levels_infer(profile);
    uint64_t totals[KINDS] = {0};
    MP_TRY(find_spots(profile, &function, &spots, totals));
    annotation->function = mp_symbol_name(function.binary, function.symbol);
    annotation->binary = function.binary->path;
    const char *last_line = NULL;
    struct mp_insn insn;
    for (uint64_t at = function.symbol->start;
         at - function.symbol->start < function.symbol->size &&
         arch->decode(mp_binary_bytes(function.binary, at), at, &insn);
         at += insn.length) {
        if (insn.flow == MP_FLOW_BRANCH || insn.flow == MP_FLOW_JUMP)
            mp_table_get(&targets, &insn.target);
        const struct spot *found = mp_table_find(&spots, &at),
                          spot = found ? *found : (struct spot){0};
        struct mp_frames frames;
        mp_debug_frames(function.binary, at, &frames);
        const struct mp_frame *frame = mp_user_frame(&frames);
        const char *line = mp_frame_text(profile, frame);
        bool new_line = line && line != last_line;
        const struct mp_annotated *added =
            mp_vec_push(&annotation->instructions,
                        {at, disassemble(annotation, arch, &function, at), new_line ? line : NULL,
                         new_line ? source_line(annotation, function.binary, at, frame) : NULL,
                         false, spot.samples, spot.latency, spot.timed,
                         (double)spot.weights[PLAIN] / (double)MP_MAX(totals[PLAIN], 1),
                         (double)spot.weights[STORE] / (double)MP_MAX(totals[STORE], 1),
                         spot.top[LEVEL].text, spot.top[DATA].text});
        annotation->samples += spot.samples;
        annotation->share += added->share;
        annotation->store_share += added->store_share;
        last_line = line;
    }
    mp_vec_each (line, &annotation->instructions)
        line->jumped_to = mp_table_find(&targets, &line->address);
    return NULL;
}

void mp_annotation_deinit(struct mp_annotation *annotation)
{
    mp_vec_deinit(&annotation->instructions);
    mp_arena_deinit(&annotation->arena);
}
