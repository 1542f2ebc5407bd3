#include "profile/origin.h"

#include "base/file.h"
#include "symbols/dwarf/folding.h"
#include "symbols/dwarf/holder.h"
#include "symbols/dwarf/mentions.h"

#include <dwarf.h>
#include <inttypes.h>

enum { MAX_WRAPPING = 6 };

/* One function of the call stack, inlined or not. */
struct call {
    size_t depth; /* of its site in the origin */
    struct mp_site *site;
    uint64_t address;
    struct mp_frame frame;
    size_t scope; /* an index, or SIZE_MAX without DWARF */
    Dwarf_Die function, unit;
    bool folded, passes_on;
};

typedef MP_VEC(struct call) call_list;

/* A function that takes only numbers, a size among them, and returns void * wraps an allocator. */
static bool is_wrapper(Dwarf_Die *function)
{
    Dwarf_Die result, plain, pointee, parameter;
    if (!mp_type_of(function, &result) || dwarf_peel_type(&result, &plain) != 0 ||
        dwarf_tag(&plain) != DW_TAG_pointer_type || mp_type_of(&plain, &pointee))
        return false;
    size_t sizes = 0;
    for (int more = dwarf_child(function, &parameter); more == 0;
         more = dwarf_siblingof(&parameter, &parameter)) {
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter || !mp_type_of(&parameter, &result))
            continue;
        if (dwarf_peel_type(&result, &plain) != 0 || dwarf_tag(&plain) != DW_TAG_base_type)
            return false;
        sizes += mp_type_size(&plain) == sizeof(size_t);
    }
    return sizes;
}

/* With `typed`, it also finds out which of the functions are folded. */
static void add_calls(struct mp_site *site, size_t depth, bool typed, call_list *calls)
{
    struct mp_frames frames = {.count = 1};
    struct mp_scopes scopes = {0};
    uint64_t address = 0;
    size_t unfolded = 0;
    if (mp_site_address(site, &address)) {
        mp_debug_frames(site->binary, address, &frames);
        if (mp_debug_scopes(site->binary, address, &scopes) && typed)
            unfolded = mp_unfolded_scopes(site->binary, address, &scopes);
    }
    size_t scope = scopes.count;
    mp_array_each (frame, frames.at, frames.count) {
        while (scope && dwarf_tag(&scopes.at[scope - 1]) == DW_TAG_lexical_block)
            scope--;
        struct call call = {depth, site, address, *frame, scope - 1, .unit = scopes.unit};
        if (scope)
            call.function = scopes.at[--scope];
        if (mp_is_heap_hook(site->path))
            call.frame.file = NULL;
        call.folded = call.scope >= unfolded;
        call.passes_on = mp_is_runtime_library(site->path) ||
                         mp_function_roles(frame->function) & MP_FUNCTION_ALLOCATOR ||
                         (frame->file && mp_is_system_source(frame->file)) ||
                         (call.function.addr && is_wrapper(&call.function));
        mp_vec_push(calls, call);
    }
}

/* The type that a library's function, such as a container's allocator, says that it allocates. */
static bool find_claim(struct call *call, Dwarf_Die *type)
{
    Dwarf_Die result;
    const char *name = call->function.addr ? dwarf_diename(&call->function) : NULL;
    const struct mp_language *language = name ? mp_language_of(&call->function) : NULL;
    if (!name || !language->allocates || !call->frame.file)
        return false;
    switch (language->allocates(name, call->frame.file)) {
    case MP_ALLOCATES_RESULT:
        return mp_type_of(&call->function, &result) && dwarf_peel_type(&result, &result) == 0 &&
               mp_type_of(&result, type) && (mp_type_size(type) || mp_type_is_record(type));
    case MP_ALLOCATES_ARGUMENT:
        if (!mp_type_argument(&call->function, type))
            return false;
        if (!mp_type_size(type))
            mp_type_strip_arrays(type);
        return mp_type_size(type);
    default: return false;
    }
}

enum verdict { UNRELATED, HOLDS, CONTRADICTS };

/*
 * Looks for the claimed type among the elements of a variable, through smart pointers and nested
 * vectors. Other elements of the same size contradict it, and are then the result.
 */
static enum verdict check_claim(struct mp_strings *strings, struct mp_place holder,
                                Dwarf_Die *claim, struct mp_place *element)
{
    struct mp_path path;
    enum verdict verdict = UNRELATED;
    mp_place_open_closure(strings, &holder);
    if (holder.offset >= mp_type_size(&holder.type))
        return UNRELATED;
    mp_type_path(strings, &holder.type, holder.offset, 0, false, &path);
    holder = mp_place_enter(strings, &holder, &path, path.count);
    struct mp_place inner = {holder.type, .element = true,
                             .name = holder.indexed ? NULL : holder.name,
                             .declaration = holder.declaration};
    for (int depth = 0; depth < MAX_WRAPPING && !mp_type_is_users(&inner.type); depth++) {
        Dwarf_Die outer = inner.type;
        if (!mp_type_element(&outer, &inner.type)) {
            if (!mp_type_argument(&outer, &inner.type))
                break;
            continue;
        }
        const bool matches = mp_types_match(&inner.type, claim);
        if (matches ||
            (!verdict && mp_type_size(claim) && mp_type_size(&inner.type) == mp_type_size(claim))) {
            *element = inner;
            verdict = matches ? HOLDS : CONTRADICTS;
        }
        if (matches)
            break;
        inner.name = inner.name ? mp_intern_format(strings, "%s[*]", inner.name) : NULL;
        inner.declaration = (Dwarf_Die){0};
    }
    return verdict;
}

/* The function that the user called is the user's own choice, so its types are no twin's. */
static bool is_doubtful(const struct call *claimant, const struct call *user, Dwarf_Die claim)
{
    Dwarf_Die called = user[-1].function;
    for (const struct call *call = claimant; call <= user; call++)
        if (call->folded)
            return true;
    return !mp_function_mentions(&called, &claim);
}

/*
 * A claim is checked against the container that the user's code works on, or declares. That settles
 * it where the library's functions are folded.
 */
static void examine_container(struct mp_strings *strings, const struct call *claimant,
                              const struct call *user, Dwarf_Die claim,
                              struct mp_contents *contents)
{
    bool folded = is_doubtful(claimant, user, claim);
    *contents = (struct mp_contents){
        !folded, claimant->site->binary, {claim, .element = true}, .follows_type = true};
    struct mp_binary *binary = user->site->binary;
    const struct call *callee = user - 1;
    for (int i = 0; i < 2 && !user->folded && !contents->first.name; i++) {
        struct mp_place holder, element;
        if (!(i ? mp_find_declared(binary, user->address, user->scope, user->frame.line, &holder)
                : mp_find_receiver(binary, user->address,
                                   callee->depth == user->depth ? callee->scope : SIZE_MAX,
                                   &holder)))
            continue;
        const enum verdict verdict = check_claim(strings, holder, &claim, &element);
        if (verdict == HOLDS || (verdict == CONTRADICTS && folded)) {
            *contents = (struct mp_contents){true, binary, element, .follows_type = true};
            claim = element.type;
            folded = false;
        } else if (verdict == CONTRADICTS) {
            contents->typed = false;
            return;
        }
    }
    /* Where the container's code is inlined, the block is soon stored in it. */
    struct mp_place held;
    if (contents->typed && !contents->first.name && claimant->depth == user->depth &&
        mp_follow_result(binary, user->address, &held) == MP_RESULT_HELD && held.element &&
        !held.offset && mp_types_match(&held.type, &claim))
        contents->first = held;
}

static bool find_by_argument(struct mp_strings *strings, const struct call *call,
                             struct mp_place *target)
{
    struct mp_place pointer;
    struct mp_scopes scopes;
    return mp_find_receiver(call->site->binary, call->address, SIZE_MAX, &pointer) &&
           mp_debug_scopes(call->site->binary, call->address, &scopes) &&
           mp_place_dereference(strings, &scopes, pointer, target);
}

/* Follows the result of malloc or new outward, through the functions that only return it. */
static void examine_pointer(struct mp_strings *strings, const call_list *calls,
                            struct mp_contents *contents)
{
    struct mp_allocation_call first = {0};
    enum mp_result_use use = MP_RESULT_RETURNED;
    for (size_t i = 0, seen = 0; i < calls->count && use == MP_RESULT_RETURNED; i++) {
        struct call *call = &calls->at[i];
        if ((i && call->depth == call[-1].depth) || (!seen && call->site->in_runtime_library))
            continue;
        if (!call->function.addr || mp_language_of(&call->function)->id > MP_CPP)
            return;
        const struct mp_allocation_call own =
            mp_examine_allocation(call->site->binary, call->address);
        if (!seen++) {
            first = own;
            contents->follows_type = own.roles & MP_FUNCTION_NEW;
            contents->aligned = own.roles & MP_FUNCTION_ALIGNS;
            /* A function such as fopen allocates more blocks than the one that it returns. */
            if (i && !(own.roles & (MP_FUNCTION_ALLOCATOR | MP_FUNCTION_NEW)))
                return;
        }
        use = !own.by_argument
                  ? mp_follow_result(call->site->binary, call->address, &contents->first)
              : find_by_argument(strings, call, &contents->first) ? MP_RESULT_HELD
                                                                  : MP_RESULT_LOST;
        if (use != MP_RESULT_HELD &&
            (use != MP_RESULT_CONSTRUCTED || first.roles & MP_FUNCTION_NEW_ARRAY))
            continue;
        const uint64_t size = mp_type_size(&contents->first.type);
        const bool array = first.roles & MP_FUNCTION_NEW_ARRAY;
        contents->binary = call->site->binary;
        contents->typed = array || !contents->first.offset;
        contents->first.element |=
            array || first.strides[0] == size || first.strides[1] == size || own.strides[0] == size;
    }
}

static const char *call_text(struct mp_sites *sites, const struct call *call)
{
    struct mp_strings *strings = &sites->machine->search.strings;
    const char *line = mp_frame_text(sites, &call->frame), *dso = mp_site_dso(sites, call->site);
    return call->frame.function
               ? mp_intern_format(strings, "%s %s", call->frame.function, line ? line : dso)
               : mp_intern_format(strings, "%s+%#" PRIx64, dso, call->site->offset + 1);
}

static void examine(struct mp_strings *strings, const call_list *calls, struct call *user,
                    struct mp_origin *origin)
{
    Dwarf_Die claim;
    origin->binary = user->site->binary;
    if (user->frame.file)
        origin->line = (struct mp_source_line){
            mp_source_path(strings, &user->unit, user->frame.file), user->frame.line};
    /* A function further out may say the same of the right type. */
    struct call *claimant = NULL;
    for (struct call *call = calls->at; call < user; call++) {
        Dwarf_Die own;
        if (find_claim(call, &own) &&
            (!claimant || (mp_type_size(&own) == mp_type_size(&claim) &&
                           is_doubtful(claimant, user, claim) && !is_doubtful(call, user, own)))) {
            claimant = call;
            claim = own;
        }
    }
    if (claimant)
        examine_container(strings, claimant, user, claim, &origin->contents);
    else
        examine_pointer(strings, calls, &origin->contents);
}

void mp_origin_describe(struct mp_sites *sites, struct mp_origin *origin)
{
    if (origin->described)
        return;
    origin->described = true;
    MP_AUTOVEC call_list calls = {0};
    size_t user = 0;
    for (size_t i = 0; i < origin->depth; i++) {
        add_calls(mp_site_at(sites, origin->sites[i]), i, user == calls.count, &calls);
        while (user < calls.count && calls.at[user].passes_on)
            user++;
        const char *outermost = calls.count ? calls.at[calls.count - 1].frame.function : NULL;
        if (outermost && strcmp(outermost, "main") == 0)
            break;
    }
    if (user < calls.count) {
        origin->srcline = mp_frame_text(sites, &calls.at[user].frame);
        examine(&sites->machine->search.strings, &calls, &calls.at[user], origin);
    } else {
        user = 0;
    }
    origin->call_count = calls.count - user;
    origin->calls =
        mp_arena_alloc(&sites->machine->arena, origin->call_count * sizeof(*origin->calls));
    for (size_t i = 0; i < origin->call_count; i++)
        origin->calls[i] = call_text(sites, &calls.at[user + i]);
}
