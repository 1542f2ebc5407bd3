/* What the machine code alone says about the loop around an access. A lap is one turn of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How a lap gets its address. */
enum mp_addressing {
    MP_ADDRESS_UNKNOWN,
    MP_ADDRESS_STEPPED,  /* the same amount is added in each lap */
    MP_ADDRESS_COMPUTED, /* in some other way, which needs nothing that earlier laps loaded */
    MP_ADDRESS_LINKED,   /* it is what the lap before loaded: a pointer, or an index */
    MP_ADDRESS_CHAINED,  /* it is worked out from what the lap before loaded */
};

struct mp_laps {
    enum mp_addressing addressing;
    uint64_t stride; /* if stepped by a constant; else 0 */
    uint32_t length; /* the instructions of the shortest lap; 0 if the function has no loop here */
    bool calls, nests;    /* a lap calls a function; it has a loop of its own */
    bool through_pointer; /* the address comes from a pointer that the lap loads */
    bool wraps;           /* it takes more than sums and products, such as a mask or a remainder */
    bool prefetches;      /* somewhere in the function, or in one that calls it */
};
