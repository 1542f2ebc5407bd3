#include "record/target/preload.h"

#include "base/file.h"
#include "code/insn.h"
#include "heaphook/ledger.h"

#include <gelf.h>
#include <libgen.h>
#include <sys/resource.h>
#include <unistd.h>

struct program {
    bool foreign;       /* for musl or another architecture, so it cannot load the hook */
    bool own_allocator; /* it uses an allocator whose `new` does not call malloc */
};

static bool names_an_allocator(const char *text)
{
    return text &&
           (strstr(text, "jemalloc") || strstr(text, "tcmalloc") || strstr(text, "mimalloc"));
}

static int open_command(const char *name)
{
    if (strchr(name, '/'))
        return mp_open_regular(name);
    MP_AUTOFREE char *places = mp_format("%s", getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin");
    for (char *rest = places, *place; (place = strsep(&rest, ":"));) {
        MP_AUTOFREE char *path = mp_format("%s/%s", *place ? place : ".", name);
        if (access(path, X_OK) == 0)
            return mp_open_regular(path);
    }
    return -1;
}

static struct program examine(const char *name)
{
    MP_AUTO(mp_close) int fd = open_command(name);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    GElf_Ehdr header;
    struct program program = {gelf_getehdr(elf, &header) &&
                                  header.e_machine != mp_arch_native()->machine,
                              names_an_allocator(getenv("LD_PRELOAD"))};
    GElf_Shdr about;
    GElf_Dyn entry;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &about);) {
        for (int i = 0;
             about.sh_type == SHT_DYNAMIC && gelf_getdyn(elf_getdata(section, NULL), i, &entry);
             i++) {
            const char *library =
                entry.d_tag == DT_NEEDED ? elf_strptr(elf, about.sh_link, entry.d_un.d_val) : NULL;
            program.own_allocator |= names_an_allocator(library);
            program.foreign |= library && mp_starts_with(library, "libc.musl");
        }
    }
    elf_end(elf);
    return program;
}

/* The hook lies beside memprof in a build tree, and under lib when installed. */
static const char *find_hook(struct mp_arena *arena, bool operators)
{
    static const char *const places[] = {"", "/../lib/memprof", "/.."};
    MP_AUTOFREE char *self = realpath("/proc/self/exe", NULL);
    const char *directory = self ? dirname(self) : "";
    for (size_t i = 0; i < MP_COUNT(places); i++) {
        const char *path = mp_arena_format(arena, "%s%s/%s%s.so", directory, places[i],
                                           MP_HOOK_NAME, operators ? "-new" : "");
        if (access(path, R_OK) == 0)
            return path;
    }
    return NULL;
}

static char *prepend(struct mp_arena *arena, const char *name, const char *value)
{
    const char *old = getenv(name);
    return mp_arena_format(arena, "%s=%s%s%s", name, value, old && *old ? ":" : "", old ? old : "");
}

char **mp_preload_environment(const struct mp_record_options *options, struct mp_arena *arena)
{
    struct rlimit space;
    getrlimit(RLIMIT_AS, &space);
    if (options->no_heap || options->pids.count || options->tids.count || !mp_arch_native())
        return environ;
    struct program program = examine(options->command[0]);
    const char *hook = find_hook(arena, program.own_allocator);
    const char *obstacle =
        !hook                 ? MP_HOOK_NAME ".so is neither beside memprof nor in ../lib/memprof"
        : strpbrk(hook, " :") ? "LD_PRELOAD cannot name the hook, whose path has a space or a colon"
        : space.rlim_cur != RLIM_INFINITY ? "the hook would use up some of the program's ulimit -v"
                                          : NULL;
    if (obstacle)
        options->tell("heap blocks will have no allocation sites: %s.", obstacle);
    if (obstacle || program.foreign)
        return environ;
    size_t count = 0;
    while (environ[count])
        count++;
    char **copy = mp_arena_alloc(arena, (count + 3) * sizeof(*copy)), **to = copy;
    for (char **entry = environ; *entry; entry++)
        if (!mp_starts_with(*entry, "LD_PRELOAD=") && !mp_starts_with(*entry, "ASAN_OPTIONS="))
            *to++ = *entry;
    *to++ = prepend(arena, "LD_PRELOAD", hook);
    /* AddressSanitizer refuses to start behind another library unless it is told to. */
    *to = prepend(arena, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return copy;
}
