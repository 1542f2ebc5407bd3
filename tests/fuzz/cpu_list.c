/* A list of CPUs. One that parses must come back the same from its own spelling. */
#include "fuzz.h"
#include "topology/cpuset.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    MP_AUTOFREE char *text = fuzz_text(data, size);
    struct mp_cpuset set, again;
    if (!mp_cpuset_parse(&set, text))
        return 0;
    MP_AUTOFREE char *spelled = mp_cpuset_text(&set);
    REQUIRE(mp_cpuset_parse(&again, spelled) && memcmp(&set, &again, sizeof(set)) == 0);
    return 0;
}
