/* loop MACHINE HEX OFFSET: prints what the code says of the loop around the access at OFFSET. */
#include "code/loop.h"

#include <inttypes.h>

int main(int argc, char **argv)
{
    static const char *const kinds[] = {"unknown", "stepped", "computed", "linked", "chained"};
    enum { START = 0x1000 };
    const struct mp_arch *arch =
        argc == 4 ? mp_arch_find((unsigned)strtoul(argv[1], NULL, 10)) : NULL;
    if (!arch)
        return 2;
    MP_AUTOVEC mp_bytes code = {0};
    for (const char *at = argv[2]; at[0] && at[1]; at += 2)
        mp_vec_push(&code, (uint8_t)strtoul((char[]){at[0], at[1], 0}, NULL, 16));
    MP_AUTO(mp_routine_deinit) struct mp_routine routine = {0};
    struct mp_loop loop;
    mp_routine_init(&routine, arch, START, mp_cursor(code.at, code.count, false), NULL);
    if (!mp_loop_around(&routine, START + strtoull(argv[3], NULL, 10), &loop))
        return 1;
    printf("%s %" PRIu64 "%s%s%s%s%s\n", kinds[loop.laps.addressing], loop.laps.stride,
           loop.laps.through_pointer ? " pointer" : "", loop.laps.wraps ? " wraps" : "",
           loop.laps.nests ? " nests" : "", loop.laps.calls ? " calls" : "",
           mp_routine_prefetches(&routine) ? " prefetches" : "");
}
