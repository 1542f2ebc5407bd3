/* SPE packets: the parser gets to their end, and no record is found twice. */
#include "fuzz.h"
#include "mem/source.h"
#include "perfdata/trace/spe_packets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct mp_cursor packets = mp_cursor(data, size, false);
    struct mp_spe_damage damage = {0};
    struct mp_spe_record record;
    for (const uint8_t *last = data; mp_spe_next(&packets, &record, &damage); last = record.end) {
        REQUIRE(record.end > last && record.end <= packets.at);
        for (enum mp_arm_family family = MP_ARM_UNKNOWN; family <= MP_ARM_HIP12; family++) {
            struct mp_source source = mp_source_classify(mp_arm_source(family, &record.access));
            REQUIRE(source.op == (record.access.store ? MP_OP_STORE : MP_OP_LOAD));
            REQUIRE(source.locked == record.access.locked && source.level < MP_LEVEL_COUNT);
        }
    }
    REQUIRE(!mp_left(&packets) && damage.stretches <= damage.bytes && damage.bytes <= size);
    return 0;
}
