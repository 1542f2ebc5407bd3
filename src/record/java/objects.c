#include "record/java/objects.h"

#include "base/clock.h"
#include "perfdata/notes.h"
#include "record/java/classes.h"
#include "record/resolve/process_memory.h"

enum { MOST_KEPT = 1 << 16, SCANNED_WORDS = 128, MOST_TRIED = 6, COMPACT_CLASS_SHIFT = 42 };

enum {
    NARROW_CLASSES = 1,
    COMPACT_HEADERS = 2,
    NARROW_REFERENCES = 4,
    /* The other collectors move objects while the program runs. */
    PAUSES_TO_MOVE = 8 | 16 | 32 | 64,
};

static const char *const flag_names[] = {"UseCompressedClassPointers",
                                         "UseCompactObjectHeaders",
                                         "UseCompressedOops",
                                         "UseG1GC",
                                         "UseParallelGC",
                                         "UseSerialGC",
                                         "UseEpsilonGC",
                                         NULL};

/* What an address turned out to be. `id` is 0 if it is no class. */
struct known_class {
    uint64_t address, id;
    struct mp_java_layout layout;
    bool is_mirror; /* its objects stand for classes, and hold their static fields */
};

struct object {
    uint64_t start, size, class_id; /* the key */
    uint64_t class;
    bool statics;
    uint32_t id;
};

struct lookup {
    uint64_t address;
    struct object object; /* zeros if there is none */
};

void mp_java_heap_init(struct mp_java_heap *heap)
{
    *heap = (struct mp_java_heap){.classes = MP_TABLE(struct known_class, 1),
                                  .noted_classes = MP_TABLE(uint64_t, 1),
                                  .objects = MP_TABLE(struct object, 3),
                                  .recent = MP_TABLE(struct lookup, 1)};
}

void mp_java_heap_deinit(struct mp_java_heap *heap)
{
    mp_table_deinit(&heap->classes);
    mp_table_deinit(&heap->noted_classes);
    mp_table_deinit(&heap->objects);
    mp_table_deinit(&heap->recent);
}

void mp_java_heap_update(struct mp_java_heap *heap, const struct mp_vm *vm, uint64_t clock_offset)
{
    const uint64_t address = mp_vm_member(vm, 0, MP_VM_JAVA_HEAP, 8);
    mp_table_deinit(&heap->recent);
    if (!address) /* not yet, or no longer */
        return;
    if (!heap->address) {
        const uint64_t start = mp_vm_member(vm, address, MP_VM_RESERVED, 8);
        heap->range =
            (struct mp_range){start, start + 8 * mp_vm_member(vm, address + 8, MP_VM_RESERVED, 8)};
        heap->flags = start ? mp_vm_flags(vm, flag_names) : 0;
        heap->address = heap->range.end > start ? address : 0;
    }
    /* A collection may also unload classes. */
    const uint64_t collections = mp_vm_member(vm, address, MP_VM_COLLECTIONS, 4);
    if (collections != heap->collections || heap->classes.count > MOST_KEPT)
        mp_table_deinit(&heap->classes);
    heap->quiet_since =
        collections != heap->collections ? mp_now() + clock_offset : heap->quiet_since;
    heap->collections = collections;
    if (heap->objects.count > MOST_KEPT)
        mp_table_deinit(&heap->objects);
}

static struct known_class class_at(struct mp_java_heap *heap, const struct mp_vm *vm,
                                   uint64_t address)
{
    const struct known_class *known = mp_table_find_word(&heap->classes, address);
    if (known)
        return *known;
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const char *name = mp_java_class_name(vm, address, &arena);
    if (!name)
        return (struct known_class){0};
    struct known_class *class = mp_table_insert(&heap->classes, &address);
    class->id =
        mp_hash(MP_KEY(vm->space->id, address, mp_vm_member(vm, address, MP_VM_CLASS_NAME, 8)), 3)
        << 1;
    class->layout = mp_java_layout_of(vm, address);
    class->is_mirror = strcmp(name, "java.lang.Class") == 0;
    return *class;
}

/* `header` has the object's first three words. Fails unless they begin an object with the address.
 */
static bool read_object(struct mp_java_heap *heap, const struct mp_vm *vm, uint64_t start,
                        const uint64_t *header, uint64_t address, struct object *object)
{
    const bool compact = heap->flags & COMPACT_HEADERS,
               narrow = compact || heap->flags & NARROW_CLASSES;
    uint64_t pointer = compact  ? header[0] >> COMPACT_CLASS_SHIFT
                       : narrow ? (uint32_t)header[1]
                                : header[1];
    if (pointer && narrow)
        pointer = mp_vm_member(vm, 0, MP_VM_NARROW_BASE, 8) +
                  (pointer << mp_vm_member(vm, 0, MP_VM_NARROW_SHIFT, 4) % 32);
    struct known_class class = pointer ? class_at(heap, vm, pointer) : (struct known_class){0};
    const uint32_t length = (uint32_t)(compact ? header[1] : narrow ? header[1] >> 32 : header[2]);
    *object = (struct object){start, class.layout.size + length * class.layout.element_size,
                              class.id, pointer};
    if (class.is_mirror && address - start >= object->size) {
        object->size = 8 * mp_vm_read(vm, start + mp_vm_member(vm, 0, MP_VM_MIRROR_SIZE, 4), 4);
        object->class = mp_vm_read(vm, start + mp_vm_member(vm, 0, MP_VM_MIRROR_CLASS, 4), 8);
        class = class_at(heap, vm, object->class);
        object->class_id = class.id | 1;
        object->statics = true;
    }
    return class.id && address - start < object->size && object->size <= heap->range.end - start;
}

static int highest_first(const void *left, const void *right)
{
    return MP_COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* Compiled code mostly has the object in a register, as an address or as an eighth of one. */
static bool find_by_registers(struct mp_java_heap *heap, const struct mp_vm *vm,
                              struct mp_java_access access, struct object *object)
{
    uint64_t starts[2 * MP_REGS], header[3];
    size_t count = 0;
    for (size_t i = 0; i < MP_COUNT(starts); i++) {
        const uint64_t start = access.regs->value[i / 2] << 3 * (i % 2);
        if (mp_regs_has(access.regs, (uint8_t)(i / 2)) && start % 8 == 0 &&
            start >= heap->range.start && start <= access.address)
            starts[count++] = start;
    }
    qsort(starts, count, sizeof(*starts), highest_first);
    for (size_t i = 0; i < MP_MIN(count, MOST_TRIED); i++)
        if (starts[i] != access.address &&
            mp_read_space(vm->space, vm->tid, starts[i], header, sizeof(header)) &&
            read_object(heap, vm, starts[i], header, access.address, object))
            return true;
    return false;
}

/* The first word of an object that is not locked ends in binary 01, and has bits that are always 0.
 */
static bool is_plain_mark(const struct mp_java_heap *heap, uint64_t mark)
{
    return (mark & 7) == 1 &&
           (heap->flags & COMPACT_HEADERS ? mark >> COMPACT_CLASS_SHIFT && !(mark & 0x780)
                                          : !(mark >> COMPACT_CLASS_SHIFT));
}

static bool find_by_scan(struct mp_java_heap *heap, const struct mp_vm *vm, uint64_t address,
                         struct object *object)
{
    uint64_t words[SCANNED_WORDS + 3] = {0};
    const size_t before = MP_MIN((address - heap->range.start) / 8, SCANNED_WORDS);
    const uint64_t first = (address & ~UINT64_C(7)) - 8 * before;
    if (!mp_read_space(vm->space, vm->tid, first, words, 8 * (before + 2)))
        return false;
    for (size_t i = before + 1, tried = 0; i-- > 0 && tried < MOST_TRIED;) {
        tried += is_plain_mark(heap, words[i]);
        if (is_plain_mark(heap, words[i]) &&
            read_object(heap, vm, first + 8 * i, words + i, address, object))
            return true;
    }
    return false;
}

static void note_object(struct mp_java_heap *heap, const struct mp_vm *vm,
                        const struct object *object, uint64_t time, mp_bytes *notes)
{
    if (!mp_table_find_word(&heap->noted_classes, object->class_id)) {
        mp_table_insert(&heap->noted_classes, &object->class_id);
        mp_java_note_class(vm, object->class, object->statics, object->class_id,
                           heap->flags & NARROW_REFERENCES ? 4 : 8, time, notes);
    }
    const struct mp_object_note note = {object->id, object->class_id, object->start, object->size};
    mp_note_write(notes, MP_NOTE_OBJECT, time, &note, sizeof(note));
}

uint32_t mp_java_object_at(struct mp_java_heap *heap, const struct mp_vm *vm,
                           struct mp_java_access access, uint32_t *last_id, mp_bytes *notes)
{
    if (!(heap->flags & PAUSES_TO_MOVE))
        return 0;
    struct lookup *lookup = mp_table_find_word(&heap->recent, access.address);
    if (!lookup) {
        struct object found;
        lookup = mp_table_insert(&heap->recent, &access.address);
        if ((find_by_registers(heap, vm, access, &found) ||
             find_by_scan(heap, vm, access.address, &found)) &&
            mp_vm_member(vm, heap->address, MP_VM_COLLECTIONS, 4) == heap->collections)
            lookup->object = found;
    }
    /* The header is read after the access. Across a collection, it counts only if it is as before.
     */
    struct object *object =
        lookup->object.size ? mp_table_find(&heap->objects, &lookup->object.start) : NULL;
    if (object || !lookup->object.size || access.time < heap->quiet_since)
        return object ? object->id : 0;
    object = mp_table_insert(&heap->objects, &lookup->object.start);
    *object = lookup->object;
    object->id = ++*last_id;
    note_object(heap, vm, object, access.time, notes);
    return object->id;
}
