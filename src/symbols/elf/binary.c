#include "symbols/elf/binary.h"

#include "base/file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct mp_build_id_text mp_build_id_text(const struct mp_build_id *id)
{
    struct mp_build_id_text out = {""};
    for (size_t i = 0; i < id->size; i++)
        snprintf(out.text + 2 * i, 3, "%02x", id->bytes[i]);
    return out;
}

static struct mp_build_id read_build_id(Elf *elf)
{
    struct mp_build_id id = {0};
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    if (size > 0) {
        id.size = (uint8_t)MP_MIN(size, MP_BUILD_ID_LIMIT);
        memcpy(id.bytes, bytes, id.size);
    } else {
        uint32_t checksum = (uint32_t)gelf_checksum(elf);
        id.size = MP_CHECKSUM_SIZE;
        memcpy(id.bytes, &checksum, sizeof(checksum));
    }
    return id;
}

/* Every process of a kernel gets the same vDSO, so ours is the one to read. */
static int open_vdso(void)
{
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd >= 0 &&
        !mp_write_all(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize))
        mp_close(&fd);
    return fd;
}

static void read_segments(struct mp_binary *binary)
{
    size_t count = 0;
    elf_getphdrnum(binary->elf, &count);
    binary->extent = (struct mp_range){UINT64_MAX, 0};
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(binary->elf, (int)i, &segment); i++) {
        if (segment.p_type == PT_TLS)
            binary->tls = segment;
        if (segment.p_type != PT_LOAD)
            continue;
        mp_vec_push(&binary->segments, segment);
        binary->extent.start = MP_MIN(binary->extent.start, segment.p_vaddr);
        binary->extent.end = MP_MAX(binary->extent.end, segment.p_vaddr + segment.p_memsz);
    }
    binary->bytes = (const uint8_t *)elf_rawfile(binary->elf, &binary->size);
}

static void end_dwfl(void *dwfl)
{
    dwfl_end(dwfl);
}

static void close_file(struct mp_binary *binary)
{
    mp_vec_each (file, &binary->watched)
        mp_file_watch_destroy(file->watch);
    mp_vec_deinit(&binary->watched);
    mp_let_go(binary->dwfl);
    end_dwfl(binary->dwfl);
    binary->dwfl = NULL;
    binary->module = NULL;
    binary->elf = NULL;
    binary->bytes = NULL;
    binary->extent = (struct mp_range){0};
    binary->tls = (GElf_Phdr){0};
    mp_vec_deinit(&binary->segments);
}

/* Sets `elf`, unless it is no ELF file. Leaves `fd` open. */
static void map_file(struct mp_binary *binary, int fd, const char *path)
{
    mp_before_foreign_call();
    binary->dwfl = dwfl_begin(&binary->callbacks);
    if (!binary->dwfl)
        mp_out_of_memory();
    mp_hold(binary->dwfl, end_dwfl);
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0); /* libdw closes it when it likes */
    binary->module = copy < 0 ? NULL : dwfl_report_elf(binary->dwfl, path, path, copy, 0, true);
    dwfl_report_end(binary->dwfl, NULL, NULL);
    GElf_Addr bias;
    if (binary->module)
        binary->elf = dwfl_module_getelf(binary->module, &bias);
    else
        mp_close(&copy);
    mp_binary_watch(binary, binary->elf, fd);
    mp_after_foreign_call(!binary->watched.count);
}

/* Takes ownership of `opened`. Debug links are resolved from `path`, wherever the file is. */
static bool try_file(struct mp_binary *binary, int opened, const char *path)
{
    MP_AUTO(mp_close) int fd = opened;
    if (fd < 0)
        return false;
    mp_hold_descriptor(&fd);
    if (fstat(fd, &binary->status) != 0 || mp_binary_mapped_earlier(binary, &binary->status)) {
        binary->state = MP_BINARY_CHANGED;
        return false;
    }
    map_file(binary, fd, path);
    struct mp_build_id found = binary->elf ? read_build_id(binary->elf) : (struct mp_build_id){0};
    if (binary->elf)
        read_segments(binary);
    struct stat after;
    bool steady = fstat(fd, &after) == 0 && after.st_size == binary->status.st_size &&
                  memcmp(&after.st_mtim, &binary->status.st_mtim, sizeof(after.st_mtim)) == 0;
    /* Old versions of perf pad a short id with zeros, so the sizes may differ. */
    bool same = !binary->id.size || memcmp(found.bytes, binary->id.bytes, sizeof(found.bytes)) == 0;
    if (!binary->elf || !same || !steady) {
        binary->state = binary->id.size || !steady ? MP_BINARY_CHANGED : MP_BINARY_NOT_ELF;
        close_file(binary);
        return false;
    }
    binary->id = found;
    binary->state = MP_BINARY_OPEN;
    return true;
}

static int open_cached(const struct mp_binary *binary)
{
    if (!binary->search->cache || !binary->id.size)
        return -1;
    struct mp_build_id_text id = mp_build_id_text(&binary->id);
    MP_AUTOFREE char *path =
        mp_format("%s/.build-id/%.2s/%s/%s", binary->search->cache, id.text, id.text + 2,
                  strcmp(binary->path, "[vdso]") ? "elf" : "vdso");
    return mp_open_regular(path);
}

static bool is_special_file(const char *binary_path, const char *folder, const char *name)
{
    int length = *name == '/' ? 0 : (int)(mp_basename(binary_path) - binary_path);
    MP_AUTOFREE char *path = mp_format("%.*s%s%s", length, binary_path, folder, name);
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

/* libdw opens whatever it finds beside a binary, and would wait for ever on a FIFO. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word crc, char **found)
{
    MP_AUTOFREE char *usual = mp_format("%s.debug", mp_basename(name));
    bool special = is_special_file(name, "", link ? link : usual) ||
                   is_special_file(name, ".debug/", link ? link : usual) ||
                   is_special_file(name, ".debug/", mp_basename(name));
    /* The usual search loads libdebuginfod and some thirty more, which may abort without room. */
    enum { ROOM_FOR_DEBUGINFOD = 48 << 20 };
    mp_require_memory(ROOM_FOR_DEBUGINFOD);
    return (special ? dwfl_build_id_find_debuginfo : dwfl_standard_find_debuginfo)(
        module, data, name, base, path, link, crc, found);
}

static bool is_jit_map(const char *path)
{
    return mp_starts_with(path, "/tmp/perf-") && strcmp(path + strlen(path) - 4, ".map") == 0;
}

/* The kernel is loaded at a random address. The symbol _text gives its offset from vmlinux. */
static bool open_kernel(struct mp_binary *binary)
{
    const char *vmlinux = binary->search->vmlinux;
    if (vmlinux && try_file(binary, mp_open_regular(vmlinux), vmlinux)) {
        for (int i = 1, count = dwfl_module_getsymtab(binary->module); i < count; i++) {
            GElf_Sym symbol;
            const char *name = dwfl_module_getsym(binary->module, i, &symbol, NULL);
            if (name && strcmp(name, "_text") == 0)
                binary->kernel_shift = symbol.st_value - binary->kernel_text;
        }
        return true;
    }
    if (!vmlinux && mp_binary_read_kallsyms(binary))
        binary->state = MP_BINARY_OPEN;
    return binary->state == MP_BINARY_OPEN;
}

static bool find_file(struct mp_binary *binary)
{
    binary->state = MP_BINARY_MISSING;
    const struct mp_search *search = binary->search;
    const char *root = search->symfs ? search->symfs : "";
    binary->debug_path = mp_format(":.debug:%s/usr/lib/debug", root);
    /* The usual search ends by asking debuginfod, and a recorder cannot wait for a download. */
    binary->callbacks = (Dwfl_Callbacks){
        .find_debuginfo = binary->live_path ? dwfl_build_id_find_debuginfo : find_debug_file,
        .section_address = dwfl_offline_section_address,
        .debuginfo_path = &binary->debug_path};
    MP_AUTOFREE char *path = mp_format("%s%s", root, binary->path);
    if (binary->live_path && try_file(binary, mp_open_regular(binary->live_path), path))
        return true;
    if (binary->state == MP_BINARY_CHANGED && !binary->id.size)
        return false; /* with no id to compare, any other file of that name would pass for it */
    if (binary->path[0] == '/' && !is_jit_map(binary->path) &&
        try_file(binary, mp_open_regular(path), path))
        return true;
    if (mp_is_kernel_path(binary->path))
        return !binary->live_path && open_kernel(binary);
    if (is_jit_map(binary->path) && mp_binary_read_jit_map(binary, path))
        return (binary->state = MP_BINARY_OPEN);
    if (strcmp(binary->path, "[vdso]") == 0 && (binary->id.size || binary->live_path) &&
        try_file(binary, open_vdso(), binary->path))
        return true;
    return try_file(binary, open_cached(binary), path);
}

bool mp_binary_open(struct mp_binary *binary)
{
    if (binary->state != MP_BINARY_UNOPENED)
        return binary->state == MP_BINARY_OPEN && mp_binary_verify(binary);
    if (find_file(binary))
        return true;
    /* A real checksum ends with a zero, so no reader will take any file for this one. */
    if (binary->state == MP_BINARY_CHANGED && !binary->id.size)
        binary->id =
            (struct mp_build_id){.size = MP_CHECKSUM_SIZE, .bytes[MP_CHECKSUM_SIZE - 1] = 1};
    return false;
}

void mp_binary_deinit(struct mp_binary *binary)
{
    close_file(binary);
    free(binary->debug_path);
    mp_vec_deinit(&binary->functions);
    mp_vec_deinit(&binary->objects);
    mp_vec_deinit(&binary->thread_locals);
    mp_vec_deinit(&binary->frames);
    mp_table_deinit(&binary->globals);
    mp_table_deinit(&binary->enums);
    mp_vec_deinit(&binary->imports);
}

bool mp_binary_code_address(struct mp_binary *binary, uint64_t offset, uint64_t *address)
{
    /* One that changed while open keeps its layout, so that all passes agree on locations. */
    if (!mp_binary_open(binary) && !binary->dwfl)
        return false;
    if (binary->kernel_text || !binary->dwfl) {
        *address = offset + binary->kernel_shift;
        return true;
    }
    mp_vec_each (segment, &binary->segments) {
        /* A mapping starts on a page, which may be before its segment does. */
        uint64_t slack = segment->p_align ? segment->p_offset % MP_MIN(segment->p_align, 65536) : 0;
        if (segment->p_flags & PF_X &&
            offset - (segment->p_offset - slack) < segment->p_filesz + slack) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

struct mp_cursor mp_binary_bytes(struct mp_binary *binary, uint64_t address)
{
    mp_binary_open(binary);
    mp_vec_each (segment, &binary->segments) {
        uint64_t within = address - segment->p_vaddr;
        if (within < segment->p_filesz && binary->bytes) {
            struct mp_cursor file = mp_cursor(binary->bytes, binary->size, false);
            mp_take(&file, segment->p_offset + within);
            return mp_take(&file, segment->p_filesz - within);
        }
    }
    return mp_cursor("", 0, false);
}

static bool name_has_prefix(const char *path, const char *const *prefixes)
{
    for (const char *name = path ? mp_basename(path) : ""; *prefixes; prefixes++)
        if (mp_starts_with(name, *prefixes))
            return true;
    return false;
}

bool mp_is_c_library(const char *path)
{
    return name_has_prefix(path, (const char *const[]){"libc.so", "libc-2", "libpthread", NULL});
}

bool mp_is_heap_hook(const char *path)
{
    return name_has_prefix(path, (const char *const[]){"libmemprof-heap", NULL});
}

bool mp_is_runtime_library(const char *path)
{
    static const char *const others[] = {"libstdc++",   "libc++",      "libatomic", "libjemalloc",
                                         "libtcmalloc", "libmimalloc", "ld-linux",  NULL};
    return mp_is_c_library(path) || mp_is_heap_hook(path) || name_has_prefix(path, others);
}

bool mp_is_outline_atomic(const char *name)
{
    return name && mp_starts_with(name, "__aarch64_");
}
