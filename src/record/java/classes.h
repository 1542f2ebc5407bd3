/* The names of a JVM's classes and compiled methods, and the fields of its objects. */
#pragma once

#include "record/java/vm.h"

/* Such as "java.lang.String" or "long[]". NULL unless the address is that of a class. */
const char *mp_java_class_name(const struct mp_vm *vm, uint64_t class, struct mp_arena *arena);

/* What a class's "layout helper" says. For an instance, `element_size` is 0. */
struct mp_java_layout {
    uint64_t size; /* of an instance, or of an array's header */
    uint64_t element_size;
};

struct mp_java_layout mp_java_layout_of(const struct mp_vm *vm, uint64_t class);

/* Appends the note that describes the class's objects or, with `statics`, its own fields. */
void mp_java_note_class(const struct mp_vm *vm, uint64_t class, bool statics, uint64_t id,
                        unsigned reference_size, uint64_t time, mp_bytes *notes);

/* The compiled method or the stub around an address. Gives its name, or NULL. */
const char *mp_java_code_at(const struct mp_vm *vm, uint64_t address, struct mp_range *range,
                            struct mp_arena *arena);
