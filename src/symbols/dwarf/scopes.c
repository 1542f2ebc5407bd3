#include "symbols/dwarf/scopes.h"

#include "base/file.h"
#include "symbols/languages/language.h"

#include <dwarf.h>

enum { MAX_DEPTH = 64 };

struct die_range {
    uint64_t start, end;
    Dwarf_Die die;
    size_t unit; /* an index, for a unit's range */
};

typedef MP_VEC(struct die_range) die_ranges;

struct unit {
    enum { UNINDEXED, OUTERMOST, COMPLETE } index;
    bool read;
    Dwarf_Die contents; /* the unit's DIE; for a split unit, the one in its own file */
    die_ranges functions;
    mp_dies codeless;
};

/*
 * An index from addresses to units and functions. libdw's own lookups do not serve: clang writes no
 * .debug_aranges, and dwarf_getscopes() walks a whole unit for each address.
 */
struct mp_debug {
    Dwarf *dwarf;
    Dwarf_Addr bias;
    die_ranges ranges;
    MP_VEC(struct unit) units;
    size_t units_read;
    bool sources_listed;
    mp_texts sources;
};

static int by_start(const void *left, const void *right)
{
    return MP_COMPARE(((const struct die_range *)left)->start,
                      ((const struct die_range *)right)->start);
}

static void add_ranges(die_ranges *ranges, Dwarf_Die *die, size_t unit)
{
    Dwarf_Addr base, start, end;
    /* The linker moves the code that it discards to address 0. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end)
            mp_vec_push(ranges, {start, end, *die, unit});
}

static struct die_range *find_range(const die_ranges *ranges, uint64_t address)
{
    size_t rank = mp_vec_rank(ranges, start, address);
    return rank && address < ranges->at[rank - 1].end ? &ranges->at[rank - 1] : NULL;
}

/* libdw's own handler would end the process. */
static void adopt(struct mp_binary *binary, Dwarf *dwarf)
{
    if (!dwarf)
        return;
    dwarf_new_oom_handler(dwarf, mp_out_of_memory);
    mp_binary_watch(binary, dwarf_getelf(dwarf), -1);
}

static void index_units(struct mp_binary *binary, struct mp_debug *debug)
{
    mp_before_foreign_call();
    debug->dwarf = dwfl_module_getdwarf(binary->module, &debug->bias);
    mp_after_foreign_call(!debug->dwarf);
    if (!debug->dwarf)
        return;
    adopt(binary, debug->dwarf);
    adopt(binary, dwarf_getalt(debug->dwarf));
    Dwarf_Die die, split;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;;) {
        mp_before_foreign_call();
        int status = dwarf_get_units(debug->dwarf, unit, &unit, NULL, &type, &die, &split);
        mp_after_foreign_call(status < 0);
        if (status != 0)
            break;
        bool is_split = type == DW_UT_skeleton && split.cu;
        if (is_split) /* too many to watch: there is a file for each unit */
            dwarf_new_oom_handler(dwarf_cu_getdwarf(split.cu), mp_out_of_memory);
        add_ranges(&debug->ranges, &die, debug->units.count);
        mp_vec_push(&debug->units, {.contents = is_split ? split : die});
    }
    mp_vec_sort(&debug->ranges, by_start);
}

static struct mp_debug *debug_of(struct mp_binary *binary)
{
    binary->wanted = true;
    if (!binary->debug) {
        binary->debug = mp_zalloc(1, sizeof(*binary->debug));
        if (mp_binary_open(binary))
            index_units(binary, binary->debug);
    }
    struct mp_debug *debug = binary->debug;
    if (debug->dwarf && !mp_binary_open(binary)) { /* its file has changed */
        debug->dwarf = NULL;
        debug->ranges.count = 0;
        debug->units_read = debug->units.count;
    }
    if (debug->dwarf)
        mp_before_foreign_call();
    return debug;
}

Dwarf *mp_binary_dwarf(struct mp_binary *binary, Dwarf_Addr *bias)
{
    *bias = debug_of(binary)->bias;
    return binary->debug->dwarf;
}

bool mp_debug_unread_unit(struct mp_binary *binary, uint64_t hint, Dwarf_Die *unit)
{
    struct mp_debug *debug = debug_of(binary);
    const struct die_range *range = find_range(&debug->ranges, hint - debug->bias);
    while (debug->units_read < debug->units.count && debug->units.at[debug->units_read].read)
        debug->units_read++;
    if (debug->units_read == debug->units.count)
        return false;
    struct unit *next =
        &debug->units
             .at[range && !debug->units.at[range->unit].read ? range->unit : debug->units_read];
    *unit = next->contents;
    return next->read = true;
}

void mp_debug_destroy(struct mp_debug *debug)
{
    if (!debug)
        return;
    mp_vec_each (unit, &debug->units) {
        mp_vec_deinit(&unit->functions);
        mp_vec_deinit(&unit->codeless);
    }
    mp_vec_deinit(&debug->sources);
    mp_vec_deinit(&debug->units);
    mp_vec_deinit(&debug->ranges);
    free(debug);
}

static void add_function(struct unit *unit, Dwarf_Die *die)
{
    if (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))
        add_ranges(&unit->functions, die, 0);
    else if (!dwarf_hasattr(die, DW_AT_declaration) && !dwarf_hasattr_integrate(die, DW_AT_inline))
        mp_vec_push(&unit->codeless, *die);
}

static void index_functions(struct unit *unit, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        bool nests = tag == DW_TAG_subprogram || tag == DW_TAG_class_type ||
                     tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
                     tag == DW_TAG_lexical_block;
        if (tag == DW_TAG_subprogram)
            add_function(unit, &die);
        if (tag == DW_TAG_namespace || tag == DW_TAG_module || (nests && unit->index == COMPLETE))
            index_functions(unit, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/*
 * Indexes the unit's outermost functions first. Types and function bodies are most of a unit and
 * seldom define a function, so they are searched only if that fails.
 */
static const struct die_range *find_function(struct unit *unit, uint64_t address)
{
    const struct die_range *function;
    while (!(function = find_range(&unit->functions, address)) && unit->index != COMPLETE) {
        unit->index++;
        unit->functions.count = unit->codeless.count = 0;
        index_functions(unit, &unit->contents, 0);
        mp_vec_sort(&unit->functions, by_start);
    }
    return function;
}

static bool find_inner_scope(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Die *inner)
{
    if (dwarf_child(parent, inner) != 0)
        return false;
    do {
        int tag = dwarf_tag(inner);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(inner, address) > 0)
            return true;
    } while (dwarf_siblingof(inner, inner) == 0);
    return false;
}

bool mp_debug_scopes(struct mp_binary *binary, uint64_t address, struct mp_scopes *scopes)
{
    struct mp_debug *debug = debug_of(binary);
    scopes->count = 0;
    scopes->address = address -= debug->bias;
    const struct die_range *range = find_range(&debug->ranges, address);
    if (!range)
        return false;
    scopes->unit = range->die;
    const struct die_range *function = find_function(&debug->units.at[range->unit], address);
    if (function)
        scopes->at[scopes->count++] = function->die;
    while (function && scopes->count < MP_MAX_SCOPES - 1 &&
           find_inner_scope(&scopes->at[scopes->count - 1], address, &scopes->at[scopes->count]))
        scopes->count++;
    return true;
}

const mp_dies *mp_codeless_functions(struct mp_binary *binary, const struct mp_scopes *scopes)
{
    static const mp_dies none;
    const struct die_range *range = find_range(&binary->debug->ranges, scopes->address);
    return range ? &binary->debug->units.at[range->unit].codeless : &none;
}

const char *mp_source_path(struct mp_strings *strings, Dwarf_Die *unit, const char *file)
{
    Dwarf_Attribute attribute;
    const char *directory =
        *file == '/' ? NULL
                     : dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));
    return directory ? mp_intern_format(strings, "%s/%s", directory, file)
                     : mp_intern(strings, file);
}

const mp_texts *mp_user_sources(struct mp_binary *binary)
{
    struct mp_debug *debug = debug_of(binary);
    MP_AUTO(mp_table_deinit) struct mp_table seen = MP_TABLE(uint64_t, 1);
    for (size_t i = 0; debug->dwarf && !debug->sources_listed && i < debug->units.count; i++) {
        Dwarf_Die *unit = &debug->units.at[i].contents;
        Dwarf_Files *files;
        size_t count;
        if (dwarf_getsrcfiles(unit, &files, &count) != 0)
            continue;
        for (size_t k = 0; k < count; k++) {
            const char *file = dwarf_filesrc(files, k, NULL, NULL);
            if (!file || !mp_language_of_file(file) || mp_is_system_source(file))
                continue;
            const char *path = mp_source_path(&binary->search->strings, unit, file);
            if (!mp_table_find_word(&seen, (uintptr_t)path)) {
                mp_table_insert(&seen, MP_KEY((uintptr_t)path));
                mp_vec_push(&debug->sources, path);
            }
        }
    }
    debug->sources_listed = true;
    return &debug->sources;
}

static const char *function_name(struct mp_strings *strings, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!name || !mp_starts_with(name, "_"))
        name = dwarf_diename(die);
    return name ? mp_demangle(strings, name) : NULL;
}

static struct mp_frame call_site(struct mp_strings *strings, Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index, line = 0;
    Dwarf_Files *files;
    const char *file = NULL;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &index) == 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0)
        file = dwarf_filesrc(files, index, NULL, NULL);
    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
    return (struct mp_frame){NULL, file ? mp_intern(strings, file) : NULL, (unsigned)line};
}

void mp_debug_frames(struct mp_binary *binary, uint64_t address, struct mp_frames *frames)
{
    struct mp_strings *strings = &binary->search->strings;
    struct mp_frame frame = {0};
    struct mp_scopes scopes;
    frames->count = 0;
    if (mp_debug_scopes(binary, address, &scopes)) {
        Dwarf_Line *line = dwarf_getsrc_die(&scopes.unit, scopes.address);
        mp_after_foreign_call(!line);
        const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
        int number = 0;
        if (file && dwarf_lineno(line, &number) == 0)
            frame = (struct mp_frame){NULL, mp_intern(strings, file), (unsigned)number};
    }
    for (size_t i = scopes.count; i-- > 1;) {
        if (dwarf_tag(&scopes.at[i]) != DW_TAG_inlined_subroutine)
            continue;
        frame.function = function_name(strings, &scopes.at[i]);
        frames->at[frames->count++] = frame;
        frame = call_site(strings, &scopes.unit, &scopes.at[i]);
    }
    struct mp_symbol *symbol = mp_binary_function(binary, address);
    if (symbol)
        frame.function = mp_symbol_name(binary, symbol);
    else if (scopes.count)
        frame.function = function_name(strings, &scopes.at[0]);
    frames->at[frames->count++] = frame;
}

const struct mp_frame *mp_user_frame(const struct mp_frames *frames)
{
    const struct mp_frame *frame = frames->at;
    while (frame < frames->at + frames->count - 1 &&
           (!frame->file || !frame->line || mp_is_system_source(frame->file)))
        frame++;
    return frame;
}
