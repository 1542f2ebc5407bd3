#include "analysis/patch/edit_c.h"

#include "analysis/patch/c_allocation.h"
#include "analysis/patch/c_arrays.h"
#include "analysis/patch/c_syntax.h"
#include "base/file.h"

#include <dwarf.h>
#include <inttypes.h>

#define TEXT(...) MP_EDITOR_TEXT(editor, __VA_ARGS__)

static const char *attribute(struct mp_editor *editor)
{
    return TEXT(" __attribute__((aligned(%" PRIu64 ")))", editor->line_size);
}

/* alignas would hold for each declarator, so one of several gets an attribute of its own. */
static void align_declarator(struct mp_editor *editor, Dwarf_Die *die)
{
    const mp_position name = mp_find_declarator(editor, die);
    if (!name.file)
        return;
    const struct mp_tokens *tokens = name.tokens;
    const size_t parent = mp_token_at(tokens, name.index)->parent;
    if (dwarf_hasattr(die, DW_AT_bit_size)) {
        mp_decline(editor, "%s is a bit-field, which cannot be aligned", dwarf_diename(die));
    } else if (!mp_has_company(name)) {
        mp_insert_before(editor, mp_at(name, mp_statement_start(name)),
                         TEXT("%s ", mp_alignas(editor, name)));
    } else {
        const size_t end = mp_token_is(tokens, parent, "(")
                               ? MP_TOKEN_SEEK(tokens, parent, "=", ",", ";")
                               : MP_TOKEN_SEEK(tokens, name.index, "=", ",", ";", "{", "(");
        mp_insert_after(editor, mp_at(name, end - 1), attribute(editor));
    }
}

/* Finds the definition, and declines if its layout is evidently a format. */
static mp_position find_struct(struct mp_editor *editor)
{
    const mp_position keyword = mp_find_definition(editor, &editor->fix.type);
    if (!keyword.file)
        return keyword;
    const struct mp_tokens *tokens = keyword.tokens;
    const size_t body = MP_TOKEN_SEEK(tokens, keyword.index, "{"),
                 after = mp_token_skip(tokens, body);
    bool packed = false;
    for (size_t i = 0; i < MP_TOKEN_SEEK(tokens, after, ";"); i = i == body ? after : i + 1) {
        if (MP_TOKENS_ARE(tokens, i, "#", "pragma", "pack", "("))
            packed = !MP_TOKEN_IS_ANY(tokens, i + 4, "pop", ")");
        packed |= i > keyword.index &&
                  MP_TOKEN_IS_ANY(tokens, i, "packed", "__packed__", "__packed", "PACKED");
    }
    if (packed)
        mp_decline(editor, "the struct at %s is packed, so its layout is likely a format",
                   mp_position_text(editor, keyword));
    return keyword;
}

/* C has no alignas for a type, but a struct is as aligned as its members are. */
static void align_type(struct mp_editor *editor)
{
    const mp_position keyword = find_struct(editor);
    struct mp_part first = {0};
    if (!keyword.file)
        return;
    if (editor->fix.language->id == MP_CPP && !strstr(keyword.file->text, "__cplusplus"))
        mp_insert_after(editor, keyword, TEXT(" %s", mp_alignas(editor, keyword)));
    else if (mp_type_next_member(&editor->fix.type, &first) && first.name &&
             !mp_member_bits(&first) &&
             mp_token_find(
                 keyword.tokens, keyword.index,
                 mp_token_skip(keyword.tokens, MP_TOKEN_SEEK(keyword.tokens, keyword.index, "{")),
                 first.name) != MP_NO_TOKEN)
        align_declarator(editor, &first.member);
    else
        mp_insert_after(editor, keyword, attribute(editor));
    mp_follow_type(editor);
}

static void align_block(struct mp_editor *editor)
{
    const struct mp_fix *fix = &editor->fix;
    if (fix->origin->contents.follows_type && fix->type.addr) {
        editor->fix.action = MP_ALIGN_TYPE;
        align_type(editor);
    } else if (fix->origin->contents.follows_type) {
        mp_decline(editor,
                   "new or a container allocates the block at %s, and it has no struct to align",
                   fix->srcline);
    } else {
        const mp_position call = mp_find_allocation(editor);
        if (call.file)
            mp_align_call(editor, call);
    }
}

/* The schedule clause of the OpenMP loop around a line, or MP_NO_TOKEN. */
static size_t find_schedule(const struct mp_tokens *tokens, unsigned line)
{
    const size_t use = mp_token_of_line(tokens, line);
    for (size_t i = use; i-- > 0;) {
        const size_t directive = tokens->list.at[i].directive;
        if (!MP_TOKENS_ARE(tokens, i, "schedule", "(") ||
            !MP_TOKENS_ARE(tokens, directive + 1, "pragma", "omp"))
            continue;
        size_t loop = i;
        while (mp_token_at(tokens, loop)->directive == directive)
            loop++;
        const size_t end = mp_token_skip(tokens, MP_TOKEN_SEEK(tokens, loop, "{", ";"));
        return use < end ? i : MP_NO_TOKEN;
    }
    return MP_NO_TOKEN;
}

/* OpenMP can deal out longer runs of elements. A loop of the user's own must be rewritten. */
static void partition(struct mp_editor *editor)
{
    enum { LONGEST_RUN = 4096, RUNS = 16 };
    const struct mp_fix *fix = &editor->fix;
    const mp_position file = mp_open_source(editor, fix->use.path, "the loop");
    const size_t clause = file.file && fix->fault != MP_ROWS && fix->element_size
                              ? find_schedule(file.tokens, fix->use.line)
                              : MP_NO_TOKEN;
    if (clause == MP_NO_TOKEN || !MP_TOKEN_IS_ANY(file.tokens, clause + 2, "static", "dynamic")) {
        mp_decline(
            editor,
            "the fix is in how the code divides %s among the threads, and not in a declaration",
            fix->name);
        return;
    }
    const size_t close = mp_token_skip(file.tokens, clause + 1) - 1;
    const uint64_t bytes = MP_MAX(MP_MIN(editor->finding->span / RUNS, LONGEST_RUN) &
                                      -editor->line_size,
                                  editor->line_size),
                   run = MP_MAX(bytes / fix->element_size, 2);
    const bool literal =
        close == clause + 3 ||
        (close == clause + 5 && mp_token_at(file.tokens, clause + 4)->kind == MP_TOKEN_LITERAL);
    if (!literal)
        mp_replace(editor, mp_at(file, clause + 4), close,
                   TEXT(close == clause + 5 ? "%s * %" PRIu64 : "(%s) * %" PRIu64,
                        mp_text_of(editor, mp_at(file, clause + 4), close), run));
    else if (mp_token_is(file.tokens, clause + 2, "dynamic"))
        mp_replace(editor, mp_at(file, clause + 2), close, TEXT("dynamic, %" PRIu64, run));
    else if (close > clause + 3)
        mp_replace(editor, mp_at(file, clause + 2), close, "static");
    editor->caution = "Longer runs of iterations may balance the load less well.";
}

void mp_edit_c(struct mp_editor *editor)
{
    switch (editor->fix.action) {
    case MP_ALIGN_MEMBER:
        find_struct(editor);
        align_declarator(editor, &editor->fix.member);
        mp_follow_type(editor);
        break;
    case MP_ALIGN_VARIABLE: align_declarator(editor, &editor->fix.member); break;
    case MP_ALIGN_TYPE: align_type(editor); break;
    case MP_WRAP_ELEMENTS: mp_wrap_elements(editor); break;
    case MP_ALIGN_ALLOCATION:
        /* The fix that asks for the alignment has seen to its allocation. */
        if (editor->fix.fault != MP_UNALIGNED_BLOCK || !editor->edits.count)
            align_block(editor);
        break;
    case MP_MOVE_MEMBER: mp_move_member(editor); break;
    case MP_PARTITION: partition(editor); break;
    }
}
