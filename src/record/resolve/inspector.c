#include "record/resolve/inspector.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { WINDOW_BEFORE = 112, WINDOW_AFTER = 64, LARGEST_FUNCTION = 1 << 20 };
enum {
    MAX_INSTRUCTIONS = 4 << 20,
    MAX_ROUTINES = 1 << 16,
    MAX_READINGS = 1 << 16,
    MAX_FRAMES = 1 << 10
};

struct cached_routine {
    uint64_t owner, start; /* a binary and its address, or a hash of the code and its address */
    bool tried, valid;
    struct mp_routine routine;
    uint8_t *copy;
};

struct reading {
    uint64_t tid_and_size, address;
    uint64_t value, round;
    enum mp_trust trust;
};

struct frame {
    uint64_t space, page, round, entry;
};

struct thread {
    uint64_t tid, space;
    uint64_t pointer, round;
};

void mp_inspector_init(struct mp_inspector *inspector, struct mp_machine *machine)
{
    *inspector = (struct mp_inspector){.machine = machine,
                                       .arch = mp_arch_native(),
                                       .routines = MP_TABLE(struct cached_routine, 2),
                                       .readings = MP_TABLE(struct reading, 2),
                                       .threads = MP_TABLE(struct thread, 2),
                                       .frames = MP_TABLE(struct frame, 2),
                                       .cache = mp_zalloc(1, sizeof(struct mp_insn_cache)),
                                       .round = 1,
                                       .pagemap = -1};
    mp_unwinder_init(&inspector->unwinder, machine, inspector->arch);
}

static void forget_routines(struct mp_inspector *inspector)
{
    mp_table_each (struct cached_routine, cached, &inspector->routines) {
        mp_routine_deinit(&cached->routine);
        free(cached->copy);
    }
    mp_table_deinit(&inspector->routines);
    inspector->instructions = 0;
    memset(inspector->cache, 0, sizeof(*inspector->cache));
}

void mp_inspector_deinit(struct mp_inspector *inspector)
{
    forget_routines(inspector);
    mp_table_deinit(&inspector->readings);
    mp_table_deinit(&inspector->threads);
    mp_table_deinit(&inspector->frames);
    free(inspector->cache);
    mp_unwinder_deinit(&inspector->unwinder);
    mp_close(&inspector->pagemap);
}

void mp_inspector_next_round(struct mp_inspector *inspector)
{
    inspector->round++;
    if (inspector->instructions > MAX_INSTRUCTIONS || inspector->routines.count > MAX_ROUTINES)
        forget_routines(inspector);
    if (inspector->readings.count > MAX_READINGS)
        mp_table_deinit(&inspector->readings);
    if (inspector->frames.count > MAX_FRAMES)
        mp_table_deinit(&inspector->frames);
}

struct mp_binary *mp_mark_used(struct mp_machine *machine, struct mp_space *space, uint64_t address)
{
    struct mp_binary *binary =
        mp_space_image(space, mp_machine_map(machine, space, address), address).binary;
    if (binary)
        binary->used = true;
    return binary;
}

bool mp_read_process(uint32_t tid, uint64_t address, void *to, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

bool mp_read_space(const struct mp_space *space, uint32_t tid, uint64_t address, void *to,
                   size_t size)
{
    errno = 0;
    return mp_read_process(tid, address, to, size) ||
           (errno == ESRCH && tid != space->pid && mp_read_process(space->pid, address, to, size));
}

#ifdef __aarch64__
/* Whether glibc's table of thread-local blocks is there, and has its first just above `pointer`. */
static bool is_tls_table(uint32_t tid, uint64_t table, uint64_t pointer)
{
    enum { MOST_MODULES = 1 << 16, HEADER_SIZE = 16, LARGEST_ALIGNMENT = 1 << 16 };
    struct {
        uint64_t value, to_free;
    } entries[3]; /* the length, the generation, and the first block */
    if (table <= UINT16_MAX || table % 8 ||
        !mp_read_process(tid, table - sizeof(*entries), entries, sizeof(entries)))
        return false;
    uint64_t offset = entries[2].value - pointer;
    return entries[0].value - 1 < MOST_MODULES && !entries[2].to_free && offset >= HEADER_SIZE &&
           offset <= LARGEST_ALIGNMENT && !(offset & (offset - 1));
}

/*
 * glibc's thread descriptor holds the head of the robust list, and ends at the thread pointer. Its
 * size varies by version, but the word after it points to the table of thread-local blocks.
 */
static uint64_t find_thread_pointer(uint32_t tid)
{
    enum { REACH = 4096, PIECE = 64 }; /* pieces, since the mapping may end soon after it */
    uint64_t head = 0, words[PIECE / 8];
    size_t size;
    if (syscall(SYS_get_robust_list, tid, &head, &size) != 0)
        return 0;
    for (uint64_t at = head & -(uint64_t)PIECE;
         at < head + REACH && mp_read_process(tid, at, words, sizeof(words)); at += PIECE)
        for (size_t i = 0; i < MP_COUNT(words); i += 2)
            if (!words[i + 1] && is_tls_table(tid, words[i], at + 8 * i))
                return at + 8 * i;
    return 0;
}
#else
/* glibc's thread descriptor begins with a pointer to itself, and holds the head of the robust list.
 */
static uint64_t find_thread_pointer(uint32_t tid)
{
    uint64_t head = 0, before[128];
    size_t size;
    if (syscall(SYS_get_robust_list, tid, &head, &size) != 0 ||
        !mp_read_process(tid, head - sizeof(before), before, sizeof(before)))
        return 0;
    for (size_t i = MP_COUNT(before) - 2; i-- > 0;) {
        uint64_t address = head - sizeof(before) + 8 * i;
        if (before[i] == address && before[i + 2] == address)
            return address;
    }
    return 0;
}
#endif

uint64_t mp_inspector_thread_pointer(struct mp_inspector *inspector, const struct mp_space *space,
                                     uint32_t tid)
{
    struct thread *thread = mp_table_get(&inspector->threads, MP_KEY(tid, space->id));
    if (!thread->pointer && thread->round != inspector->round)
        thread->pointer = find_thread_pointer(tid);
    thread->round = inspector->round;
    return thread->pointer;
}

uint64_t mp_inspector_physical(struct mp_inspector *inspector, const struct mp_space *space,
                               uint64_t address)
{
    if (inspector->pagemap_space != space->id) {
        MP_AUTOFREE char *path = mp_format("/proc/%u/pagemap", space->pid);
        mp_close(&inspector->pagemap);
        inspector->pagemap = open(path, O_RDONLY | O_CLOEXEC);
        inspector->pagemap_space = space->id;
    }
    uint64_t page = (uint64_t)getpagesize();
    struct frame *known = mp_table_get(&inspector->frames, MP_KEY(space->id, address / page));
    if (known->round != inspector->round &&
        pread(inspector->pagemap, &known->entry, 8, (off_t)(address / page * 8)) != 8)
        known->entry = 0;
    known->round = inspector->round;
    /* The top bit says that the page is present. Its frame is 0 without privilege. */
    uint64_t frame = known->entry >> 63 ? known->entry & ((UINT64_C(1) << 55) - 1) : 0;
    return frame ? frame * page + address % page : 0;
}

static uint64_t view_thread_pointer(void *context)
{
    struct mp_view *view = context;
    return mp_inspector_thread_pointer(view->inspector, view->space, view->sample->tid);
}

/* The sample has the top of the stack. Anything else is steady if it was the same before the
 * sample. */
static enum mp_trust view_read(void *context, uint64_t address, unsigned size, uint64_t *value)
{
    struct mp_view *view = context;
    struct mp_inspector *inspector = view->inspector;
    struct mp_cursor stack = view->sample->stack;
    *value = 0;
    if (size > sizeof(*value))
        return MP_TRUST_NONE;
    mp_take(&stack, address - view->stop.regs.value[inspector->arch->stack_pointer]);
    mp_copy(&stack, value, size);
    if (!stack.failed)
        return MP_TRUST_SAMPLED;
    struct reading *reading = mp_table_get(
        &inspector->readings, MP_KEY((uint64_t)view->sample->tid << 8 | size, address));
    if (reading->round != inspector->round) {
        bool read = mp_read_process(view->sample->tid, address, value, size);
        bool same = reading->trust != MP_TRUST_NONE && reading->value == *value;
        reading->trust = !read ? MP_TRUST_NONE : same ? MP_TRUST_STEADY : MP_TRUST_LATER;
        reading->value = *value;
        reading->round = inspector->round;
    }
    *value = reading->value;
    return reading->trust;
}

/* Code comes from its file where it has one, since the last samples outlive the process. */
static struct mp_cursor code_at(struct mp_inspector *inspector, struct mp_space *space,
                                uint32_t tid, uint64_t address, uint8_t *buffer, size_t size)
{
    struct mp_map *map = mp_machine_map(inspector->machine, space, address);
    if (!map || !(map->prot & PROT_EXEC))
        return mp_cursor(buffer, 0, false);
    struct mp_image image = mp_space_image(space, map, address);
    if (map->binary && image.binary)
        return mp_binary_bytes(image.binary, address - image.bias);
    size = MP_MIN(size, map->end - address);
    return mp_cursor(buffer, mp_read_space(space, tid, address, buffer, size) ? size : 0, false);
}

static struct mp_cursor view_code(void *context, uint64_t address)
{
    struct mp_view *view = context;
    return code_at(view->inspector, view->space, view->sample->tid, address, view->code,
                   sizeof(view->code));
}

bool mp_inspector_decode(struct mp_inspector *inspector, const struct mp_sample *sample,
                         struct mp_insn *insn)
{
    uint8_t buffer[16];
    struct mp_space *space = mp_machine_thread(inspector->machine, sample->pid, sample->tid)->space;
    return inspector->arch && inspector->arch->decode(code_at(inspector, space, sample->tid,
                                                              sample->ip, buffer, sizeof(buffer)),
                                                      sample->ip, insn);
}

static bool find_function(struct mp_view *view, struct mp_image image)
{
    struct mp_inspector *inspector = view->inspector;
    struct mp_range bounds;
    if (!image.binary ||
        !mp_binary_function_bounds(image.binary, view->stop.ip - image.bias, &bounds) ||
        bounds.end - bounds.start > LARGEST_FUNCTION)
        return false;
    struct cached_routine *cached =
        mp_table_get(&inspector->routines, MP_KEY((uintptr_t)image.binary, bounds.start));
    if (!cached->tried) {
        struct mp_cursor bytes = mp_binary_bytes(image.binary, bounds.start);
        mp_routine_init(&cached->routine, inspector->arch, bounds.start,
                        mp_take(&bytes, bounds.end - bounds.start));
        inspector->instructions += cached->routine.boundaries.count;
    }
    cached->tried = true;
    view->routine = cached->routine;
    view->routine.start += image.bias;
    view->routine_id = (uint32_t)mp_hash(&view->routine.start, 1) | 1;
    return true;
}

/* For code without known bounds, such as a JIT's. It may change, so its bytes are the key. */
static bool find_window(struct mp_view *view, const struct mp_map *map)
{
    struct mp_inspector *inspector = view->inspector;
    uint64_t ip = view->stop.ip, start = ip - MP_MIN(ip - map->start, WINDOW_BEFORE);
    uint64_t words[(WINDOW_BEFORE + WINDOW_AFTER) / 8] = {0};
    struct mp_cursor bytes =
        code_at(inspector, view->space, view->sample->tid, start, (uint8_t *)words, sizeof(words));
    size_t size = MP_MIN(mp_left(&bytes), sizeof(words));
    if (size <= ip - start)
        return false;
    memmove(words, bytes.at, size);
    struct cached_routine *cached =
        mp_table_get(&inspector->routines, MP_KEY(mp_hash(words, MP_COUNT(words)), ip));
    if (!cached->tried) {
        cached->copy = memcpy(mp_zalloc(size, 1), words, size);
        cached->valid = mp_routine_init_around(&cached->routine, inspector->arch, start,
                                               mp_cursor(cached->copy, size, false), ip);
    }
    cached->tried = true;
    view->routine = cached->routine;
    view->routine_id = (uint32_t)mp_hash(MP_KEY(ip >> 10), 1) | 1;
    return cached->valid;
}

void mp_view_init(struct mp_view *view, struct mp_inspector *inspector,
                  const struct mp_sample *sample)
{
    *view = (struct mp_view){
        .stop = {sample->ip, .context = view, .read = view_read,
                 .thread_pointer = view_thread_pointer, .code = view_code,
                 .coin = mp_hash(&sample->time, 1) >> 20 & 1},
        .inspector = inspector,
        .sample = sample,
        .space = mp_machine_thread(inspector->machine, sample->pid, sample->tid)->space};
    if (sample->regs_abi != PERF_SAMPLE_REGS_ABI_64)
        return;
    view->stop.ip = inspector->arch->load_regs(sample->regs, &view->stop.regs);
    struct mp_map *map = mp_machine_map(inspector->machine, view->space, view->stop.ip);
    if (map)
        view->has_routine = find_function(view, mp_space_image(view->space, map, view->stop.ip)) ||
                            find_window(view, map);
    view->routine.cache = inspector->cache;
}

void mp_view_callers(struct mp_view *view, uint64_t callers[MP_MAX_CALLERS])
{
    enum { SMALL_FUNCTION = 640, SMALL_FRAME = 256, DEPTH = 8 };
    struct mp_inspector *inspector = view->inspector;
    const struct mp_regs *regs = &view->stop.regs;
    struct mp_map *map = view->has_routine && !view->routine.guessed
                             ? mp_machine_map(inspector->machine, view->space, view->stop.ip)
                             : NULL;
    uint64_t frame = regs->value[inspector->arch->frame_pointer] -
                     regs->value[inspector->arch->stack_pointer],
             returns[DEPTH];
    size_t size = mp_left(&view->routine.code), kept = 0;
    if (!map || !(mp_is_runtime_library(map->path) || size < SMALL_FUNCTION / 10 ||
                  (size < SMALL_FUNCTION && frame < SMALL_FRAME)))
        return;
    size_t count = mp_unwind(&inspector->unwinder, view->space, view->stop.ip, *regs,
                             view->sample->stack, returns, DEPTH);
    for (size_t i = 0; i < count && kept < MP_MAX_CALLERS; i++) {
        const struct mp_binary *binary = mp_mark_used(inspector->machine, view->space, returns[i]);
        if (!binary || !mp_is_runtime_library(binary->path))
            callers[kept++] = returns[i];
    }
}

void mp_view_look_ahead(struct mp_view *view, struct mp_foreseen *out)
{
    mp_look_ahead(view->inspector->arch, &view->stop, out);
}
