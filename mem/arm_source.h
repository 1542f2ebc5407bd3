/* Translates a record of Arm's Statistical Profiling Extension into a perf data source. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Cores of one family give their data-source codes the same meaning. */
enum mp_arm_family { MP_ARM_UNKNOWN, MP_ARM_COMMON, MP_ARM_AMPERE_ONE, MP_ARM_HIP12 };

enum mp_arm_family mp_arm_family_of(uint64_t midr);

struct mp_arm_access {
    uint64_t events; /* the payload of the Events packet */
    uint64_t code;   /* of the Data source packet */
    bool has_code, store, locked;
};

/* Returns a value in the format of PERF_SAMPLE_DATA_SRC. */
uint64_t mp_arm_source(enum mp_arm_family family, const struct mp_arm_access *access);
