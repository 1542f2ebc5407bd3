/* shorten TEXT WIDTH prints the text as it is shortened to that many cells. */
#include "output/shorten.h"

int main(int argc, char **argv)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    return argc != 3 || puts(mp_shorten(&arena, argv[1], strtoul(argv[2], NULL, 10))) < 0;
}
