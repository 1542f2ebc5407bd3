/* Four registers and the flags, then code for x86-64 or arm64: a thread stops at each byte. */
#include "code/lookahead.h"
#include "fuzz.h"

enum { START = 0x401000, GIVEN_REGS = 4, MOST_STOPS = 48, LINK_REG = 30 };

static enum mp_trust read_memory(void *context, uint64_t address, unsigned size, uint64_t *value)
{
    (void)context;
    REQUIRE(size <= sizeof(*value));
    *value = mp_extend(address * 8 + 0x7000, size, false);
    return (enum mp_trust)(address >> 3 & 3);
}

static uint64_t thread_pointer(void *context)
{
    return mp_left(context) % 2 ? 0x7f0000001000 : 0;
}

static struct mp_cursor code_at(void *context, uint64_t address)
{
    struct mp_cursor code = *(struct mp_cursor *)context;
    mp_take(&code, address - START);
    return code;
}

static void examine(const struct mp_routine *routine, const struct mp_stop *stop)
{
    struct mp_foreseen foreseen = {0};
    REQUIRE(mp_blame_sample(routine, stop).resolution < MP_RESOLUTION_COUNT);
    REQUIRE(mp_blame_hit(routine, stop, stop->regs.value[0] & ~UINT64_C(7)).resolution <
            MP_RESOLUTION_COUNT);
    mp_look_ahead(routine->arch, stop, &foreseen);
    REQUIRE(foreseen.count <= MP_MAX_FORESEEN);
}

static void run_as(const struct mp_arch *arch, struct mp_cursor code)
{
    struct mp_stop stop = {
        .context = &code, .read = read_memory, .thread_pointer = thread_pointer, .code = code_at};
    for (uint8_t reg = 0; reg < arch->reg_count; reg++)
        mp_regs_set(&stop.regs, reg,
                    reg < GIVEN_REGS ? mp_u64(&code) : stop.regs.value[reg % GIVEN_REGS] + reg);
    stop.regs.flags = mp_u16(&code);

    struct mp_routine routine = {0};
    mp_routine_init(&routine, arch, START, code, NULL);
    for (size_t back = 0; back <= MP_MIN(mp_left(&code), MOST_STOPS); back++) {
        stop.ip = START + mp_left(&code) - back;
        if (arch->outlines_atomics && stop.regs.flags & 1) /* as if a call had just returned */
            stop.regs.value[LINK_REG] = stop.ip;
        examine(&routine, &stop);
    }
    mp_routine_deinit(&routine);

    routine = (struct mp_routine){0};
    stop.ip = START + mp_left(&code) / 2;
    if (mp_routine_init_around(&routine, arch, START, code, NULL, stop.ip))
        examine(&routine, &stop);
    mp_routine_deinit(&routine);
    uint64_t named;
    free(arch->format(code, START, &named));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    run_as(&mp_arch_x86_64, mp_cursor(data, size, false));
    run_as(&mp_arch_arm64, mp_cursor(data, size, false));
    return 0;
}
