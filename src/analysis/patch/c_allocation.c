#include "analysis/patch/c_allocation.h"

#include "analysis/patch/c_syntax.h"
#include "base/file.h"

#include <dwarf.h>
#include <inttypes.h>

#define TEXT(...) MP_EDITOR_TEXT(editor, __VA_ARGS__)
#define ALLOCATORS "malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "posix_memalign"

/* A statement that allocates has at most this many lines. */
enum { LONGEST_CALL = 3 };

/* Only GCC says which standard it compiled for. */
static bool is_built_as(struct mp_editor *editor, const char *const *producers)
{
    Dwarf_Die unit, *type = editor->fix.outer.addr ? &editor->fix.outer : &editor->fix.type;
    Dwarf_Attribute attribute;
    const char *producer = type->addr && dwarf_diecu(type, &unit, NULL, NULL)
                               ? dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute))
                               : NULL;
    return producer && mp_starts_with_any(producer, producers);
}

static void add_calloc(struct mp_editor *editor, mp_position call)
{
    const uint64_t line = editor->line_size;
    mp_require_header(editor, call, "stdlib");
    mp_require_header(editor, call, "string");
    mp_add_preamble(editor, call,
                    TEXT("\n/* As calloc(), but the block has whole cache lines to itself. */\n"
                         "static inline void *calloc_aligned(size_t count, size_t size)\n{\n"
                         "    size_t bytes = (count * size + %" PRIu64 ") / %" PRIu64 " * %" PRIu64
                         ";\n"
                         "    int fits = !size || count <= ((size_t)-1 - %" PRIu64 ") / size;\n"
                         "    void *block = fits ? aligned_alloc(%" PRIu64 ", bytes) : NULL;\n"
                         "    return block ? memset(block, 0, bytes) : NULL;\n}",
                         line - 1, line, line, line - 1, line));
}

/* aligned_alloc takes only multiples of the alignment, as the sizes of an aligned type are. */
static void round_size(struct mp_editor *editor, mp_position size, size_t end)
{
    const uint64_t line = editor->line_size;
    const bool whole = editor->fix.action != MP_ALIGN_ALLOCATION &&
                       MP_TOKEN_SEEK(size.tokens, size.index, "+", "-", "?") >= end &&
                       mp_token_find(size.tokens, size.index, end, "sizeof") != MP_NO_TOKEN;
    if (whole)
        return;
    const bool simple = MP_TOKEN_SEEK(size.tokens, size.index, "?", "<", ">", "|", "&", "^") >= end;
    mp_insert_before(editor, size, simple ? "(" : "((");
    mp_insert_after(editor, mp_at(size, end - 1),
                    TEXT("%s + %" PRIu64 ") / %" PRIu64 " * %" PRIu64, simple ? "" : ")", line - 1,
                         line, line));
}

void mp_align_call(struct mp_editor *editor, mp_position call)
{
    const struct mp_tokens *tokens = call.tokens;
    const size_t open = call.index + 1, close = mp_token_skip(tokens, open) - 1;
    const mp_position name =
        mp_at(call, call.index - (MP_TOKENS_ARE(tokens, call.index - 2, "std", "::") ? 2 : 0));
    if (MP_TOKEN_IS_ANY(tokens, call.index, "realloc", "reallocarray")) {
        mp_decline(editor, "realloc at %s cannot keep a block aligned",
                   mp_position_text(editor, call));
    } else if (MP_TOKEN_IS_ANY(tokens, call.index, "aligned_alloc", "posix_memalign")) {
        const size_t first = mp_token_is(tokens, call.index, "aligned_alloc")
                                 ? open + 1
                                 : MP_TOKEN_SEEK(tokens, open + 1, ",") + 1,
                     comma = MP_TOKEN_SEEK(tokens, first, ",");
        const char *given = mp_text_of(editor, mp_at(call, first), comma);
        if (strtoull(given, NULL, 0) < editor->line_size &&
            !(editor->fix.block_is_aligned && !strtoull(given, NULL, 0)))
            mp_replace(editor, mp_at(call, first), comma, TEXT("%" PRIu64, editor->line_size));
        round_size(editor, mp_at(call, comma + 1), close);
    } else if (is_built_as(editor, MP_WORDS("GNU C89", "GNU C99"))) {
        mp_decline(editor, "aligned_alloc needs C11, and the program is built as an older C");
    } else if (mp_token_is(tokens, call.index, "calloc")) {
        add_calloc(editor, call);
        mp_replace(editor, name, open, "calloc_aligned");
    } else {
        mp_replace(editor, name, open + 1, TEXT("aligned_alloc(%" PRIu64 ", ", editor->line_size));
        round_size(editor, mp_at(call, open + 1), close);
    }
}

static bool is_call(const struct mp_tokens *tokens, size_t index)
{
    return MP_TOKEN_IS_ANY(tokens, index, ALLOCATORS) && mp_token_is(tokens, index + 1, "(") &&
           !MP_TOKEN_IS_ANY(tokens, index - 1, ".", "->");
}

mp_position mp_find_allocation(struct mp_editor *editor)
{
    const struct mp_source_line line = editor->fix.origin->line;
    const mp_position file = mp_open_source(editor, line.path, "the block's allocation");
    if (!file.file)
        return file;
    size_t found = MP_NO_TOKEN, count = 0;
    const size_t first = mp_token_of_line(file.tokens, line.line);
    size_t end = mp_token_of_line(file.tokens, line.line + 1);
    while (end < mp_token_of_line(file.tokens, line.line + LONGEST_CALL) &&
           !MP_TOKEN_IS_ANY(file.tokens, end - 1, ";", "{", "}", ")"))
        end++;
    for (size_t i = first; i < end; i++)
        found = is_call(file.tokens, i) && !count++ ? i : found;
    if (count == 1)
        return mp_at(file, found);
    mp_decline(
        editor,
        count
            ? "%s:%u has several allocations"
            : "the block at %s:%u comes from a function or a macro that cannot be told to align it",
        mp_basename(line.path), line.line);
    return (mp_position){0};
}

/* Whether a call's arguments have sizeof, or a variable or a macro that the file sets with it. */
static bool is_sized_by_type(mp_position open)
{
    const struct mp_tokens *tokens = open.tokens;
    const size_t end = mp_token_skip(tokens, open.index);
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    for (size_t i = open.index; i < end; i++) {
        if (MP_TOKEN_IS_ANY(tokens, i, "sizeof", "offsetof"))
            return true;
        const char *word =
            mp_token_is_word(tokens, i) ? mp_tokens_text(tokens, i, i + 1, &arena) : NULL;
        for (size_t k = 0; word && (k = mp_token_find(tokens, k, open.index, word)) != MP_NO_TOKEN;
             k++) {
            const size_t stop = mp_token_is(tokens, k - 1, "define")
                                    ? mp_token_of_line(tokens, tokens->list.at[k].line + 1)
                                : mp_token_is(tokens, k + 1, "=") ? MP_TOKEN_SEEK(tokens, k, ";")
                                                                  : k;
            if (mp_token_find(tokens, k, stop, "sizeof") != MP_NO_TOKEN)
                return true;
        }
    }
    return false;
}

/* A mapping starts on a line, but its size may be fixed. */
static void check_mapping(struct mp_editor *editor)
{
    const struct mp_source_line line = editor->fix.origin->line;
    const mp_position file = mp_open_source(editor, line.path, "the mapping's allocation");
    const size_t call = file.file
                            ? mp_token_find(file.tokens, mp_token_of_line(file.tokens, line.line),
                                            mp_token_of_line(file.tokens, line.line + 1), "mmap")
                            : MP_NO_TOKEN;
    if (!file.file || (call != MP_NO_TOKEN && is_sized_by_type(mp_at(file, call + 1))))
        return;
    if (editor->fix.outgrows_block)
        mp_decline(editor,
                   "the padded data would not fit the mapping at %s:%u, whose size is fixed",
                   mp_basename(line.path), line.line);
    editor->caution =
        TEXT("The size of the mapping at %s:%u does not follow the type. What this run used "
             "still fits: check that all of the data does.",
             mp_basename(line.path), line.line);
}

/* Whether the name at `at` was last declared in its file as "T *name". A member may be so anywhere.
 */
static bool is_pointer_to(struct mp_editor *editor, mp_position at, const mp_positions *mentions)
{
    const struct mp_tokens *tokens = at.tokens;
    const char *name = mp_text_of(editor, at, at.index + 1);
    size_t declared = MP_TOKEN_IS_ANY(tokens, at.index - 1, ".", "->") ? 0 : at.index;
    while (declared && !(MP_TOKENS_ARE(tokens, declared - 1, "*", name) &&
                         mp_token_is_word(tokens, declared - 2) &&
                         !MP_TOKEN_IS_ANY(tokens, declared - 2, "sizeof", "return")))
        declared--;
    mp_vec_each (type, mentions)
        if (declared ? type->file == at.file && type->index == declared - 2
                     : MP_TOKENS_ARE(type->tokens, type->index + 1, "*", name))
            return true;
    return false;
}

/* Whether the operand of the sizeof at `at` is the type, as in "sizeof(struct T)" or "sizeof *p".
 */
static bool measures(struct mp_editor *editor, mp_position at, const char *type,
                     const mp_positions *mentions)
{
    const struct mp_tokens *tokens = at.tokens;
    size_t last = at.index + 1 + mp_token_is(tokens, at.index + 1, "(");
    const bool star = mp_token_is(tokens, last, "*");
    last += star || MP_TOKEN_IS_ANY(tokens, last, "struct", "union");
    while (MP_TOKEN_IS_ANY(tokens, last + 1, ".", "->", "::"))
        last += 2;
    return star || mp_token_is(tokens, last + 1, "[")
               ? is_pointer_to(editor, mp_at(at, last), mentions)
               : MP_TOKENS_ARE(tokens, last, type, ")");
}

/* For a place that asks for the type's size. Tells whether that is for an allocation. */
static bool follow_size(struct mp_editor *editor, mp_position at, const char *type)
{
    const struct mp_tokens *tokens = at.tokens;
    size_t open = mp_token_at(tokens, at.index)->parent;
    while (mp_token_is(tokens, open, "(") && !mp_token_is_word(tokens, open - 1))
        open = tokens->list.at[open].parent;
    const mp_position call = mp_at(at, open - 1);
    const char *name = mp_token_is(tokens, open, "(") ? mp_text_of(editor, call, open) : "";
    if (is_call(tokens, call.index))
        mp_align_call(editor, call);
    else if (MP_IS_ANY(name, "static_assert", "_Static_assert"))
        mp_decline(editor, "the size of %s is asserted at %s", type, mp_position_text(editor, at));
    else if (strcasestr(name, "alloc") && !strcasestr(name, "align"))
        mp_decline(editor, "%s at %s would not align %s", name, mp_position_text(editor, at), type);
    return is_call(tokens, call.index);
}

/* Gives the number of allocations of the type that it found. */
static size_t align_allocations_of(struct mp_editor *editor, const char *type)
{
    MP_AUTOVEC mp_positions mentions = mp_find_word(editor, type);
    MP_AUTOVEC mp_positions sizes = mp_find_word(editor, "sizeof");
    MP_AUTOVEC mp_positions reallocations = mp_find_word(editor, "realloc");
    size_t count = 0;
    mp_vec_each (size, &sizes)
        count += measures(editor, *size, type, &mentions) && follow_size(editor, *size, type);
    mp_vec_each (call, &reallocations)
        if (is_call(call->tokens, call->index) &&
            is_pointer_to(editor,
                          mp_at(*call, MP_TOKEN_SEEK(call->tokens, call->index + 2, ",") - 1),
                          &mentions))
            mp_align_call(editor, *call);
    mp_vec_each (use, &mentions) {
        if (!mp_token_is(use->tokens, use->index + 1, "*") ||
            !mp_token_is(use->tokens, use->index + 3, "="))
            continue;
        const size_t call = MP_TOKEN_SEEK(use->tokens, use->index + 4, ALLOCATORS, ";", ",");
        if (is_call(use->tokens, call)) {
            mp_align_call(editor, mp_at(*use, call));
            count++;
        }
    }
    return count;
}

/* A type may be allocated by its typedef's name, or by its own. */
static size_t align_allocations(struct mp_editor *editor, Dwarf_Die type)
{
    size_t count = 0;
    const char *last = "";
    for (int peeled = 0; peeled < 2 && type.addr && mp_type_is_users(&type);
         peeled++, dwarf_peel_type(&type, &type)) {
        const char *name = mp_bare_name(editor, &type);
        if (name && strcmp(name, last) != 0)
            count += align_allocations_of(editor, last = name);
    }
    return count;
}

void mp_follow_type(struct mp_editor *editor)
{
    const struct mp_fix *fix = &editor->fix;
    size_t count = align_allocations(editor, fix->outer);
    count += align_allocations(editor, fix->type);
    if (fix->origin && fix->origin->contents.follows_type) {
        if (is_built_as(editor, MP_WORDS("GNU C++98", "GNU C++11", "GNU C++14")))
            mp_decline(editor,
                       "new honours an alignment only from C++17 on. Build with -std=c++17");
    } else if (fix->origin && fix->mapped) {
        check_mapping(editor);
    } else if (fix->origin) {
        const mp_position call = mp_find_allocation(editor);
        if (call.file && !is_sized_by_type(mp_at(call, call.index + 1)))
            mp_decline(editor, "the size at %s would not grow with the type",
                       mp_position_text(editor, call));
        else if (call.file && fix->inside_block &&
                 mp_token_is(call.tokens, MP_TOKEN_SEEK(call.tokens, call.index + 2, "+"), "+"))
            mp_decline(editor, "the data may be carved from a pool at %s, which would not align it",
                       mp_position_text(editor, call));
        else if (call.file)
            mp_align_call(editor, call);
    } else if (fix->unknown_storage && !count) {
        editor->caution =
            "The recording does not show where this data is allocated. Check that its "
            "size follows the type, and that it is aligned as the type asks.";
    }
}
