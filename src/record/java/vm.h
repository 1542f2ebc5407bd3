/*
 * A running HotSpot JVM, read from outside. It exports tables that say where the members of its own
 * structures lie, so no version's layout is built in. Nothing is ever written to it.
 */
#pragma once

#include "symbols/machine.h"

/* An offset in a structure; for a static member, its address. */
enum mp_vm_field {
    MP_VM_CODE_HEAPS,
    MP_VM_LIST_LENGTH,
    MP_VM_LIST_DATA,
    MP_VM_HEAP_MEMORY,
    MP_VM_HEAP_SEGMENTS,
    MP_VM_HEAP_SEGMENT_SHIFT,
    MP_VM_SPACE_LOW,
    MP_VM_SPACE_HIGH,
    MP_VM_BLOB_NAME,
    MP_VM_BLOB_SIZE,
    MP_VM_BLOB_METHOD,
    MP_VM_METHOD_CONSTANT,
    MP_VM_METHOD_POOL,
    MP_VM_METHOD_NAME,
    MP_VM_POOL_HOLDER,
    MP_VM_SYMBOL_LENGTH,
    MP_VM_SYMBOL_BODY,
    MP_VM_CLASS_NAME,
    MP_VM_CLASS_SUPER,
    MP_VM_CLASS_ROOT,
    MP_VM_CLASS_LAYOUT,
    MP_VM_CLASS_POOL,
    MP_VM_JAVA_HEAP,
    MP_VM_RESERVED,
    MP_VM_COLLECTIONS,
    MP_VM_NARROW_BASE,
    MP_VM_NARROW_SHIFT,
    MP_VM_MIRROR_CLASS,
    MP_VM_MIRROR_SIZE,
    MP_VM_FLAGS,
    MP_VM_FLAG_COUNT,
    MP_VM_FLAG_NAME,
    MP_VM_FLAG_ADDRESS,
    /* A JVM has either the first two of these, or the third. */
    MP_VM_FIELD_TABLE,
    MP_VM_FIELD_COUNT,
    MP_VM_FIELD_STREAM,
    MP_VM_FIELDS
};

struct mp_vm {
    struct mp_space *space; /* for the caller to keep up to date, with `tid` */
    uint32_t tid;
    uint64_t fields[MP_VM_FIELDS];
    uint64_t block_size, pool_size,
        flag_size; /* of the structures HeapBlock, ConstantPool, JVMFlag */
};

/* Reads the tables of libjvm.so. Fails if they lack something that is needed. */
bool mp_vm_open(struct mp_vm *vm, struct mp_image libjvm);

/* A number of up to 8 bytes, or 0 if it cannot be read. */
uint64_t mp_vm_read(const struct mp_vm *vm, uint64_t address, size_t size);

static inline uint64_t mp_vm_member(const struct mp_vm *vm, uint64_t object, enum mp_vm_field field,
                                    size_t size)
{
    return mp_vm_read(vm, object + vm->fields[field], size);
}

/* Texts are in the arena, and NULL if they cannot be read. */
char *mp_vm_text(const struct mp_vm *vm, uint64_t address, struct mp_arena *arena);
char *mp_vm_symbol(const struct mp_vm *vm, uint64_t symbol, struct mp_arena *arena);
char *mp_vm_constant(const struct mp_vm *vm, uint64_t pool, uint64_t index, struct mp_arena *arena);

/* Gives a bit for each of these boolean flags that is on. The list ends with a NULL. */
unsigned mp_vm_flags(const struct mp_vm *vm, const char *const *names);
