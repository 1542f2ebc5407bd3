#include "record/java/jvms.h"

#include "base/file.h"
#include "perfdata/framing.h"
#include "perfdata/notes.h"
#include "record/java/classes.h"

#include <sys/mman.h>

enum { MOST_ROUTINES = 1 << 16 };

/* A process that runs generated code. It is no JVM, or none that can be read, if `vm` has no space.
 */
struct process {
    uint64_t space;
    uint32_t pid;
    struct mp_vm vm;
    struct mp_java_heap heap;
    MP_VEC(struct mp_range) checked; /* the code that was named in this round */
    struct mp_table noted;
};

struct noted_code {
    uint64_t start, name_and_end;
};

void mp_jvms_init(struct mp_jvms *jvms, struct mp_machine *machine, uint64_t clock_offset)
{
    *jvms = (struct mp_jvms){machine, clock_offset, .processes = MP_TABLE(struct process, 1)};
}

static void process_deinit(struct process *process)
{
    mp_java_heap_deinit(&process->heap);
    mp_vec_deinit(&process->checked);
    mp_table_deinit(&process->noted);
}

void mp_jvms_deinit(struct mp_jvms *jvms)
{
    mp_table_each (struct process, process, &jvms->processes)
        process_deinit(process);
    mp_table_deinit(&jvms->processes);
}

void mp_jvms_next_round(struct mp_jvms *jvms)
{
    for (size_t i = jvms->processes.count; i-- > 0;) {
        struct process *process = mp_table_at(&jvms->processes, i);
        if (!mp_machine_has_space(jvms->machine, process->pid, process->space)) {
            process_deinit(process);
            mp_table_remove(&jvms->processes, process);
        } else if (process->vm.space) {
            process->checked.count = 0;
            mp_java_heap_update(&process->heap, &process->vm, jvms->clock_offset);
        }
    }
}

/* A JVM has loaded its library before it generates any code, so one look is enough. */
static struct process *process_of(struct mp_jvms *jvms, struct mp_space *space, uint32_t tid)
{
    struct process *process = mp_table_find_word(&jvms->processes, space->id);
    if (process)
        return process;
    process = mp_table_insert(&jvms->processes, &space->id);
    process->pid = space->pid;
    process->noted = MP_TABLE(struct noted_code, 1);
    mp_java_heap_init(&process->heap);
    mp_vec_each (slot, &space->maps) {
        if (!slot->map->binary || strcmp(mp_basename(slot->map->binary->path), "libjvm.so") != 0)
            continue;
        const struct mp_image libjvm = mp_space_image(space, slot->map, slot->start);
        struct mp_vm vm = {space, tid};
        if (libjvm.binary && mp_vm_open(&vm, libjvm)) {
            process->vm = vm;
            mp_java_heap_update(&process->heap, &process->vm, jvms->clock_offset);
        }
        break;
    }
    return process;
}

static void note_code(struct process *process, struct mp_java_stop stop, mp_bytes *notes)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    struct mp_range range;
    mp_vec_each (known, &process->checked)
        if (stop.ip >= known->start && stop.ip < known->end)
            return;
    const char *name = mp_java_code_at(&process->vm, stop.ip, &range, &arena);
    if (!name)
        return;
    mp_vec_push(&process->checked, range);
    uint64_t hash = range.end;
    for (const char *at = name; *at; at++)
        hash = mp_hash(MP_KEY(hash, (uint8_t)*at), 2);
    if (process->noted.count > MOST_ROUTINES)
        mp_table_deinit(&process->noted);
    struct noted_code *noted = mp_table_get(&process->noted, &range.start);
    if (noted->name_and_end == hash)
        return;
    noted->name_and_end = hash;
    const struct mp_code_note note = {stop.pid, stop.tid, range.start, range.end - range.start};
    const size_t start = mp_note_begin(notes, MP_NOTE_GENERATED_CODE, stop.access.time);
    mp_note_put_words(notes, &note, sizeof(note));
    mp_put_padded(notes, name);
    mp_record_end(notes, start);
}

bool mp_jvms_resolve(struct mp_jvms *jvms, struct mp_java_stop stop, uint32_t *last_id,
                     uint32_t *object, mp_bytes *notes)
{
    struct mp_space *space = mp_machine_thread(jvms->machine, stop.pid, stop.tid)->space;
    const struct mp_map *map = mp_machine_map(jvms->machine, space, stop.ip);
    struct process *process =
        map && !map->binary && map->prot & PROT_EXEC ? process_of(jvms, space, stop.tid) : NULL;
    if (!process || !process->vm.space)
        return false;
    process->vm.tid = stop.tid;
    note_code(process, stop, notes);
    const struct mp_range heap = process->heap.range;
    if (stop.access.address < heap.start || stop.access.address >= heap.end)
        return false;
    *object = mp_java_object_at(&process->heap, &process->vm, stop.access, last_id, notes);
    return true;
}
