#include "record/java/vm.h"

#include "record/resolve/process_memory.h"

enum { MOST_ENTRIES = 8192, LONGEST_TEXT = 96, LONGEST_SYMBOL = 1024, PAGE = 4096 };

/* Some members have moved from one release to another, and so have several rows. */
static const struct {
    enum mp_vm_field field;
    const char *type, *member;
} wanted[] = {
    {MP_VM_CODE_HEAPS, "CodeCache", "_heaps"},
    {MP_VM_LIST_LENGTH, "GrowableArrayBase", "_len"},
    {MP_VM_LIST_LENGTH, "GenericGrowableArray", "_len"},
    {MP_VM_LIST_DATA, "GrowableArray<int>", "_data"},
    {MP_VM_HEAP_MEMORY, "CodeHeap", "_memory"},
    {MP_VM_HEAP_SEGMENTS, "CodeHeap", "_segmap"},
    {MP_VM_HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size"},
    {MP_VM_SPACE_LOW, "VirtualSpace", "_low"},
    {MP_VM_SPACE_HIGH, "VirtualSpace", "_high"},
    {MP_VM_BLOB_NAME, "CodeBlob", "_name"},
    {MP_VM_BLOB_SIZE, "CodeBlob", "_size"},
    {MP_VM_BLOB_METHOD, "CompiledMethod", "_method"},
    {MP_VM_BLOB_METHOD, "nmethod", "_method"},
    {MP_VM_METHOD_CONSTANT, "Method", "_constMethod"},
    {MP_VM_METHOD_POOL, "ConstMethod", "_constants"},
    {MP_VM_METHOD_NAME, "ConstMethod", "_name_index"},
    {MP_VM_POOL_HOLDER, "ConstantPool", "_pool_holder"},
    {MP_VM_SYMBOL_LENGTH, "Symbol", "_length"},
    {MP_VM_SYMBOL_BODY, "Symbol", "_body"},
    {MP_VM_CLASS_NAME, "Klass", "_name"},
    {MP_VM_CLASS_SUPER, "Klass", "_super"},
    {MP_VM_CLASS_ROOT, "Klass", "_primary_supers[0]"},
    {MP_VM_CLASS_LAYOUT, "Klass", "_layout_helper"},
    {MP_VM_CLASS_POOL, "InstanceKlass", "_constants"},
    {MP_VM_JAVA_HEAP, "Universe", "_collectedHeap"},
    {MP_VM_RESERVED, "CollectedHeap", "_reserved"},
    {MP_VM_COLLECTIONS, "CollectedHeap", "_total_collections"},
    {MP_VM_NARROW_BASE, "CompressedKlassPointers", "_base"},
    {MP_VM_NARROW_BASE, "CompressedKlassPointers", "_narrow_klass._base"},
    {MP_VM_NARROW_BASE, "Universe", "_narrow_klass._base"},
    {MP_VM_NARROW_SHIFT, "CompressedKlassPointers", "_shift"},
    {MP_VM_NARROW_SHIFT, "CompressedKlassPointers", "_narrow_klass._shift"},
    {MP_VM_NARROW_SHIFT, "Universe", "_narrow_klass._shift"},
    {MP_VM_MIRROR_CLASS, "java_lang_Class", "_klass_offset"},
    {MP_VM_MIRROR_SIZE, "java_lang_Class", "_oop_size_offset"},
    {MP_VM_FLAGS, "JVMFlag", "flags"},
    {MP_VM_FLAG_COUNT, "JVMFlag", "numFlags"},
    {MP_VM_FLAG_NAME, "JVMFlag", "_name"},
    {MP_VM_FLAG_ADDRESS, "JVMFlag", "_addr"},
    {MP_VM_FIELD_TABLE, "InstanceKlass", "_fields"},
    {MP_VM_FIELD_COUNT, "InstanceKlass", "_java_fields_count"},
    {MP_VM_FIELD_STREAM, "InstanceKlass", "_fieldinfo_stream"},
};

uint64_t mp_vm_read(const struct mp_vm *vm, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return address >= PAGE && mp_read_space(vm->space, vm->tid, address, &value, size) ? value : 0;
}

char *mp_vm_text(const struct mp_vm *vm, uint64_t address, struct mp_arena *arena)
{
    char text[LONGEST_TEXT];
    size_t size = sizeof(text);
    if (!address || (!mp_read_space(vm->space, vm->tid, address, text, size) &&
                     !mp_read_space(vm->space, vm->tid, address, text,
                                    size = MP_MIN(size, PAGE - address % PAGE))))
        return NULL;
    return mp_arena_text(arena, text, strnlen(text, size));
}

char *mp_vm_symbol(const struct mp_vm *vm, uint64_t symbol, struct mp_arena *arena)
{
    const size_t length = mp_vm_member(vm, symbol, MP_VM_SYMBOL_LENGTH, 2);
    char *text = length && length <= LONGEST_SYMBOL ? mp_arena_alloc(arena, length + 1) : NULL;
    return text &&
                   mp_read_space(vm->space, vm->tid, symbol + vm->fields[MP_VM_SYMBOL_BODY], text,
                                 length) &&
                   strlen(text) == length
               ? text
               : NULL;
}

char *mp_vm_constant(const struct mp_vm *vm, uint64_t pool, uint64_t index, struct mp_arena *arena)
{
    return pool ? mp_vm_symbol(vm, mp_vm_read(vm, pool + vm->pool_size + 8 * index, 8), arena)
                : NULL;
}

/* The value of the variable gHotSpotVM<table><part>. */
static uint64_t exported(const struct mp_vm *vm, struct mp_image libjvm, const char *table,
                         const char *part)
{
    MP_AUTOFREE char *name = mp_format("gHotSpotVM%s%s", table, part);
    const size_t length = strlen(name);
    mp_vec_each (symbol, &libjvm.binary->objects)
        if (strncmp(symbol->raw_name, name, length) == 0 && strchr("@", symbol->raw_name[length]))
            return mp_vm_read(vm, libjvm.bias + symbol->start, 8);
    return 0;
}

static bool read_members(struct mp_vm *vm, struct mp_image libjvm)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const uint64_t stride = exported(vm, libjvm, "StructEntry", "ArrayStride"),
                   type_at = exported(vm, libjvm, "StructEntry", "TypeNameOffset"),
                   member_at = exported(vm, libjvm, "StructEntry", "FieldNameOffset"),
                   static_at = exported(vm, libjvm, "StructEntry", "IsStaticOffset"),
                   offset_at = exported(vm, libjvm, "StructEntry", "OffsetOffset"),
                   address_at = exported(vm, libjvm, "StructEntry", "AddressOffset");
    uint64_t entry = exported(vm, libjvm, "Structs", ""), found = 0;
    const char *type, *member;
    for (int count = 0; stride && count < MOST_ENTRIES &&
                        (type = mp_vm_text(vm, mp_vm_read(vm, entry + type_at, 8), &arena));
         count++, entry += stride) {
        for (size_t i = 0; i < MP_COUNT(wanted); i++) {
            if (strcmp(wanted[i].type, type) != 0 ||
                !(member = mp_vm_text(vm, mp_vm_read(vm, entry + member_at, 8), &arena)) ||
                strcmp(wanted[i].member, member) != 0)
                continue;
            vm->fields[wanted[i].field] = mp_vm_read(
                vm, entry + (mp_vm_read(vm, entry + static_at, 4) ? address_at : offset_at), 8);
            found |= UINT64_C(1) << wanted[i].field;
        }
    }
    return __builtin_ctzll(~found) >= MP_VM_FIELD_TABLE;
}

static bool read_sizes(struct mp_vm *vm, struct mp_image libjvm)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const uint64_t stride = exported(vm, libjvm, "TypeEntry", "ArrayStride"),
                   name_at = exported(vm, libjvm, "TypeEntry", "TypeNameOffset"),
                   size_at = exported(vm, libjvm, "TypeEntry", "SizeOffset");
    uint64_t entry = exported(vm, libjvm, "Types", "");
    const char *name;
    for (int count = 0; stride && count < MOST_ENTRIES &&
                        (name = mp_vm_text(vm, mp_vm_read(vm, entry + name_at, 8), &arena));
         count++, entry += stride) {
        uint64_t *size = strcmp(name, "HeapBlock") == 0      ? &vm->block_size
                         : strcmp(name, "ConstantPool") == 0 ? &vm->pool_size
                         : strcmp(name, "JVMFlag") == 0      ? &vm->flag_size
                                                             : NULL;
        if (size)
            *size = mp_vm_read(vm, entry + size_at, 8);
    }
    return vm->block_size && vm->pool_size && vm->flag_size;
}

bool mp_vm_open(struct mp_vm *vm, struct mp_image libjvm)
{
    mp_binary_read_symbols(libjvm.binary);
    return mp_binary_open(libjvm.binary) && read_members(vm, libjvm) && read_sizes(vm, libjvm);
}

unsigned mp_vm_flags(const struct mp_vm *vm, const char *const *names)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const uint64_t first = mp_vm_member(vm, 0, MP_VM_FLAGS, 8),
                   known = mp_vm_member(vm, 0, MP_VM_FLAG_COUNT, 8),
                   count = MP_MIN(known, MOST_ENTRIES);
    unsigned on = 0;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t flag = first + i * vm->flag_size;
        const char *name = mp_vm_text(vm, mp_vm_member(vm, flag, MP_VM_FLAG_NAME, 8), &arena);
        for (unsigned k = 0; name && names[k]; k++)
            if (strcmp(name, names[k]) == 0 &&
                mp_vm_read(vm, mp_vm_member(vm, flag, MP_VM_FLAG_ADDRESS, 8), 1))
                on |= 1U << k;
    }
    return on;
}
