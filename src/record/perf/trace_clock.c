/* A trace keeps time by a counter, the kernel's records by its own clock, and the recorder by the
 * monotonic one. */
#include "base/clock.h"
#include "record/perf/kernel.h"
#include "record/perf/session.h"

static bool read_clock(const volatile struct perf_event_mmap_page *page,
                       struct mp_trace_clock *clock)
{
    uint32_t version;
    bool valid;
    do {
        /* Acquire, twice: the fields are read between the two readings of their version. */
        version = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
        valid = page->cap_user_time_zero;
        *clock =
            (struct mp_trace_clock){page->time_shift,  page->time_mult, page->time_zero,
                                    page->time_cycles, page->time_mask, page->cap_user_time_short};
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
    } while (page->lock != version);
    return valid;
}

struct mp_error *mp_session_find_clock(struct mp_session *session)
{
    bool found = false;
    mp_table_each (struct mp_ring_entry, entry, &session->rings)
        found = found || (entry->ring.control && read_clock(entry->ring.control, &session->clock));
    if (!found)
        return mp_error(MP_ERROR_SYSTEM,
                        "this kernel cannot convert a trace's timestamps, so its packets could not "
                        "be given to threads. That takes a stable TSC or the Arm architected timer "
                        "as the scheduler's clock. Use --engine soft.");
    /* The closest of a few readings, since we may be preempted in one. */
    for (uint64_t i = 0, closest = UINT64_MAX; i < 4; i++) {
        uint64_t before = mp_now(), ticks = mp_kernel_counter(), taken = mp_now() - before;
        if (taken < closest)
            session->clock_offset = mp_trace_time(&session->clock, ticks) - before - taken / 2;
        closest = MP_MIN(closest, taken);
    }
    return NULL;
}
