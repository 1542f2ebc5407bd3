/* What Arm's statistical profiling says of an access, as a data source like any other. */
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

uint64_t mp_arm_source(enum mp_arm_family family, const struct mp_arm_access *access);
