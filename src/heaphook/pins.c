#include "heaphook/pins.h"

_Static_assert(HOOK_WAYS << HOOK_BUCKET_BITS == MP_PINS, "the buckets make up the table");

_Alignas(128) union hook_tags hook_pin_tags[1 << HOOK_BUCKET_BITS];
static bool holds_mapping[1 << HOOK_BUCKET_BITS]; /* or once did */

/* Whoever finds a place busy goes on without it, so nobody ever waits. */
static bool claim(struct mp_ledger_pin *pin, uint64_t address)
{
    return address != MP_PIN_BUSY &&
           __atomic_compare_exchange_n(&pin->address, &address, MP_PIN_BUSY, false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static uint32_t milliseconds(void)
{
    struct timespec now = {0};
    if (hook_process.read_clock)
        hook_process.read_clock(CLOCK_MONOTONIC_COARSE, &now);
    return (uint32_t)(now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

/* A free place, or else that of the highest rank. */
static size_t choose_way(size_t bucket)
{
    const struct mp_ledger_pin *pins = &hook_ledger.pins[bucket * HOOK_WAYS];
    for (size_t way = 0; way < HOOK_WAYS; way++)
        if (!hook_pin_tags[bucket].each[way])
            return way;
    size_t highest = 0;
    for (size_t way = 1; way < HOOK_WAYS; way++)
        highest = pins[way].rank > pins[highest].rank ? way : highest;
    return highest;
}

bool hook_pin(uint64_t address, uint64_t size, uint32_t site, bool mapped, uint8_t rank)
{
    const size_t bucket = hook_pin_bucket(address), way = choose_way(bucket);
    struct mp_ledger_pin *pin = &hook_ledger.pins[bucket * HOOK_WAYS + way];
    const uint64_t old = __atomic_load_n(&pin->address, __ATOMIC_ACQUIRE);
    if ((old && (!pin->rank || pin->rank < rank)) || !claim(pin, old))
        return false;
    /* The time comes first: the recorder ignores a pin that is newer than its sample. */
    pin->born = milliseconds();
    __atomic_thread_fence(__ATOMIC_RELEASE);
    pin->size = size;
    pin->site = (uint16_t)site;
    pin->mapped = mapped;
    pin->rank = rank;
    if (mapped)
        holds_mapping[bucket] = true;
    hook_pin_tags[bucket].each[way] = hook_pin_tag(address);
    __atomic_store_n(&pin->address, address, __ATOMIC_RELEASE);
    return true;
}

uint64_t hook_unpin(uint64_t address, bool mapped)
{
    const size_t bucket = hook_pin_bucket(address);
    for (size_t way = 0; way < HOOK_WAYS; way++) {
        struct mp_ledger_pin *pin = &hook_ledger.pins[bucket * HOOK_WAYS + way];
        if (hook_pin_tags[bucket].each[way] != hook_pin_tag(address) || pin->address != address ||
            pin->mapped != mapped || !claim(pin, address))
            continue;
        const uint64_t size = pin->size;
        hook_pin_tags[bucket].each[way] = 0;
        __atomic_store_n(&pin->address, 0, __ATOMIC_RELEASE);
        return size;
    }
    return 0;
}

void hook_unpin_mappings(uint64_t address, uint64_t size)
{
    for (size_t bucket = 0; bucket < MP_PINS / HOOK_WAYS; bucket++) {
        for (size_t way = 0; way < HOOK_WAYS && holds_mapping[bucket]; way++) {
            const struct mp_ledger_pin *pin = &hook_ledger.pins[bucket * HOOK_WAYS + way];
            const uint64_t start = __atomic_load_n(&pin->address, __ATOMIC_ACQUIRE);
            if (start > MP_PIN_BUSY && pin->mapped && start < address + size &&
                address < start + pin->size)
                hook_unpin(start, true);
        }
    }
}
