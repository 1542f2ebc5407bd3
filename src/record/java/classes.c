#include "record/java/classes.h"

#include "base/words.h"
#include "perfdata/framing.h"
#include "perfdata/notes.h"
#include "record/resolve/process_memory.h"

/* A record has at most 64 KiB. */
enum { MOST_FIELD_BYTES = 48 << 10, MOST_ANCESTORS = 32, ACCESS_STATIC = 8 };

static const struct {
    char code;
    uint8_t size;
    const char *name;
} primitives[] = {{'Z', 1, "boolean"}, {'B', 1, "byte"},  {'C', 2, "char"}, {'S', 2, "short"},
                  {'I', 4, "int"},     {'F', 4, "float"}, {'J', 8, "long"}, {'D', 8, "double"}};

static char *with_dots(char *name)
{
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    return name;
}

/* Reads a descriptor such as "[J" or "Ljava/lang/String;". `size` is left alone for a reference. */
static const char *type_of(char *descriptor, uint64_t *size, struct mp_arena *arena)
{
    const size_t rank = strspn(descriptor, "[");
    const char *name = descriptor + rank + (descriptor[rank] == 'L');
    descriptor[strcspn(with_dots(descriptor), ";")] = '\0';
    for (size_t i = 0; i < MP_COUNT(primitives); i++) {
        if (descriptor[rank] == primitives[i].code) {
            name = primitives[i].name;
            *size = rank ? *size : primitives[i].size;
        }
    }
    for (size_t i = 0; i < rank; i++)
        name = mp_arena_format(arena, "%s[]", name);
    return name;
}

static char *raw_name(const struct mp_vm *vm, uint64_t class, struct mp_arena *arena)
{
    return class ? mp_vm_symbol(vm, mp_vm_member(vm, class, MP_VM_CLASS_NAME, 8), arena) : NULL;
}

/* Every class lists Object first among its ancestors, which tells it from other memory. */
const char *mp_java_class_name(const struct mp_vm *vm, uint64_t class, struct mp_arena *arena)
{
    const char *root =
        class % 8 ? NULL : raw_name(vm, mp_vm_member(vm, class, MP_VM_CLASS_ROOT, 8), arena);
    char *name = root && strcmp(root, "java/lang/Object") == 0 ? raw_name(vm, class, arena) : NULL;
    if (!name)
        return NULL;
    /* A hidden class, as of a lambda, has an address at its end, which differs from run to run. */
    name[strcspn(name, "+")] = '\0';
    return *name == '[' ? type_of(name, &(uint64_t){0}, arena) : with_dots(name);
}

struct mp_java_layout mp_java_layout_of(const struct mp_vm *vm, uint64_t class)
{
    const int32_t helper = (int32_t)mp_vm_member(vm, class, MP_VM_CLASS_LAYOUT, 4);
    const uint32_t bits = (uint32_t)helper;
    return helper < 0 ? (struct mp_java_layout){bits >> 16 & 0xff, UINT64_C(1) << (bits & 3)}
                      : (struct mp_java_layout){bits & ~7U};
}

struct field {
    uint64_t name, descriptor, offset, access;
};

/* From JDK 21 on, fields are numbers of one to five bytes. No byte is 0, and one below 192 is the
 * last. */
static uint64_t take_number(struct mp_cursor *stream)
{
    enum { LOWEST_HIGH_BYTE = 192, BITS = 6, LONGEST = 5 };
    uint64_t number = 0;
    for (unsigned i = 0, byte = LOWEST_HIGH_BYTE; i < LONGEST && byte >= LOWEST_HIGH_BYTE; i++) {
        byte = mp_u8(stream);
        number += (uint64_t)(byte - 1) << BITS * i;
    }
    return number;
}

static struct field take_field(struct mp_cursor *fields, bool streamed)
{
    enum { HAS_VALUE = 1, IS_GENERIC = 4, IS_CONTENDED = 16, OFFSET_TAG_BITS = 2 };
    struct field field;
    if (!streamed) {
        field.access = mp_u16(fields);
        field.name = mp_u16(fields);
        field.descriptor = mp_u16(fields);
        mp_u16(fields);
        field.offset = mp_u32(fields) >> OFFSET_TAG_BITS;
        return field;
    }
    field.name = take_number(fields);
    field.descriptor = take_number(fields);
    field.offset = take_number(fields);
    field.access = take_number(fields);
    for (int more =
             __builtin_popcountll(take_number(fields) & (HAS_VALUE | IS_GENERIC | IS_CONTENDED));
         more; more--)
        take_number(fields);
    return field;
}

/* Gives the number of fields that it appended. Those of ancestors are not among them. */
static uint64_t put_fields(const struct mp_vm *vm, uint64_t class, bool statics,
                           unsigned reference_size, mp_bytes *out)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const bool streamed = vm->fields[MP_VM_FIELD_STREAM];
    const uint64_t array = mp_vm_member(vm, class,
                                        streamed ? MP_VM_FIELD_STREAM : MP_VM_FIELD_TABLE, 8),
                   pool = mp_vm_member(vm, class, MP_VM_CLASS_POOL, 8),
                   length = mp_vm_read(vm, array, 4) << !streamed,
                   size = MP_MIN(length, MOST_FIELD_BYTES);
    void *bytes = mp_arena_alloc(&arena, size + 1);
    if (!size || !mp_read_space(vm->space, vm->tid, array + 4, bytes, size))
        return 0;
    struct mp_cursor fields = mp_cursor(bytes, size, false);
    uint64_t left = streamed ? take_number(&fields) : mp_vm_member(vm, class, MP_VM_FIELD_COUNT, 2),
             count = 0;
    if (streamed)
        take_number(&fields); /* how many the JVM has added, after the others */
    for (; left && out->count < MOST_FIELD_BYTES; left--) {
        const struct field field = take_field(&fields, streamed);
        if (fields.failed)
            break;
        if (!(field.access & ACCESS_STATIC) == statics)
            continue;
        const char *name = mp_vm_constant(vm, pool, field.name, &arena);
        char *descriptor = mp_vm_constant(vm, pool, field.descriptor, &arena);
        if (!name || !descriptor)
            continue;
        struct mp_field_note note = {field.offset, reference_size};
        const char *type = type_of(descriptor, &note.size, &arena);
        mp_note_put_words(out, &note, sizeof(note));
        mp_put(out, name, strlen(name) + 1);
        mp_put(out, type, strlen(type) + 1);
        count++;
    }
    return count;
}

void mp_java_note_class(const struct mp_vm *vm, uint64_t class, bool statics, uint64_t id,
                        unsigned reference_size, uint64_t time, mp_bytes *notes)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    MP_AUTOVEC mp_bytes fields = {0};
    const char *name = mp_java_class_name(vm, class, &arena);
    const struct mp_java_layout layout = mp_java_layout_of(vm, class);
    struct mp_class_note note = {id};
    if (!name)
        return;
    if (layout.element_size && !statics) {
        note.first_element = layout.size;
        note.element_size = layout.element_size;
    }
    for (int depth = 0; !layout.element_size && class && depth < (statics ? 1 : MOST_ANCESTORS);
         depth++) {
        note.field_count += put_fields(vm, class, statics, reference_size, &fields);
        class = mp_vm_member(vm, class, MP_VM_CLASS_SUPER, 8);
    }
    const size_t start = mp_note_begin(notes, MP_NOTE_CLASS, time);
    mp_note_put_words(notes, &note, sizeof(note));
    mp_put(notes, name, strlen(name) + 1);
    mp_put(notes, fields.at, fields.count);
    mp_record_end(notes, start);
}

/* A code heap has a byte for each segment: how far to step back towards its block's first one. */
static uint64_t blob_in_heap(const struct mp_vm *vm, uint64_t heap, uint64_t address)
{
    enum { FREE = 0xff, MOST_STEPS = 4096 };
    const uint64_t memory = heap + vm->fields[MP_VM_HEAP_MEMORY],
                   low = mp_vm_member(vm, memory, MP_VM_SPACE_LOW, 8);
    if (!low || address < low || address >= mp_vm_member(vm, memory, MP_VM_SPACE_HIGH, 8))
        return 0;
    const uint64_t map =
                       mp_vm_member(vm, heap + vm->fields[MP_VM_HEAP_SEGMENTS], MP_VM_SPACE_LOW, 8),
                   shift = mp_vm_member(vm, heap, MP_VM_HEAP_SEGMENT_SHIFT, 4) % 64;
    uint64_t segment = (address - low) >> shift;
    for (int i = 0; i < MOST_STEPS; i++) {
        const uint64_t back = mp_vm_read(vm, map + segment, 1);
        if (!back)
            return low + (segment << shift) + vm->block_size;
        if (back == FREE || back > segment)
            break;
        segment -= back;
    }
    return 0;
}

static const char *method_name(const struct mp_vm *vm, uint64_t method, struct mp_arena *arena)
{
    const uint64_t constant = mp_vm_member(vm, method, MP_VM_METHOD_CONSTANT, 8),
                   pool = mp_vm_member(vm, constant, MP_VM_METHOD_POOL, 8);
    const char *class = mp_java_class_name(vm, mp_vm_member(vm, pool, MP_VM_POOL_HOLDER, 8), arena),
               *name = mp_vm_constant(vm, pool, mp_vm_member(vm, constant, MP_VM_METHOD_NAME, 2),
                                      arena);
    return class && name ? mp_arena_format(arena, "%s.%s", class, name) : NULL;
}

const char *mp_java_code_at(const struct mp_vm *vm, uint64_t address, struct mp_range *range,
                            struct mp_arena *arena)
{
    enum { MOST_HEAPS = 8 };
    const uint64_t heaps = mp_vm_member(vm, 0, MP_VM_CODE_HEAPS, 8),
                   count = mp_vm_member(vm, heaps, MP_VM_LIST_LENGTH, 4),
                   list = mp_vm_member(vm, heaps, MP_VM_LIST_DATA, 8);
    uint64_t blob = 0;
    for (uint64_t i = 0; i < MP_MIN(count, MOST_HEAPS) && !blob; i++)
        blob = blob_in_heap(vm, mp_vm_read(vm, list + 8 * i, 8), address);
    *range = (struct mp_range){blob, blob + mp_vm_member(vm, blob, MP_VM_BLOB_SIZE, 4)};
    const char *kind = blob && address >= blob && address < range->end
                           ? mp_vm_text(vm, mp_vm_member(vm, blob, MP_VM_BLOB_NAME, 8), arena)
                           : NULL;
    return kind && MP_IS_ANY(kind, "nmethod", "native nmethod")
               ? method_name(vm, mp_vm_member(vm, blob, MP_VM_BLOB_METHOD, 8), arena)
               : kind;
}
