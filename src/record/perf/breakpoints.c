#include "record/perf/breakpoints.h"

#include "base/clock.h"
#include "code/insn.h"
#include "record/perf/kernel.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { RING_PAGES = 4, STACK_BYTES = 256, IDLE_ADDRESS = 4096 };

static struct perf_event_attr watch_attr(uint64_t address, bool writes_only)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof(struct perf_event_attr),
        .bp_type = writes_only ? HW_BREAKPOINT_W : HW_BREAKPOINT_RW,
        .bp_addr = address,
        .bp_len = HW_BREAKPOINT_LEN_8,
        .sample_period = 1,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER,
        .sample_regs_user = mp_arch_native()->sampled_regs,
        .sample_stack_user = STACK_BYTES,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

static int open_slot(struct mp_watcher *watcher, struct mp_watch_slot *slot, uint64_t address,
                     bool writes_only)
{
    struct perf_event_attr attr = watch_attr(address, writes_only);
    *slot = (struct mp_watch_slot){mp_kernel_open(&attr, (int)watcher->tid, -1, -1, 0),
                                   .address = address, .writes_only = writes_only};
    if (slot->fd >= 0 &&
        !mp_kernel_ioctl(slot->fd, PERF_EVENT_IOC_SET_OUTPUT, (unsigned long)watcher->holder) &&
        !mp_kernel_ioctl(slot->fd, PERF_EVENT_IOC_ID, (unsigned long)&slot->id))
        return 0;
    int cause = errno;
    mp_close(&slot->fd);
    return cause;
}

int mp_watcher_init(struct mp_watcher *watcher, uint32_t tid)
{
    *watcher = (struct mp_watcher){0};
    if (!mp_arch_native())
        return EOPNOTSUPP;
    struct perf_event_attr holder = watch_attr(0, false);
    holder.type = PERF_TYPE_SOFTWARE;
    holder.config = PERF_COUNT_SW_DUMMY;
    holder.bp_type = holder.bp_len = 0;
    *watcher =
        (struct mp_watcher){.tid = tid, .holder = mp_kernel_open(&holder, (int)tid, -1, -1, 0)};
    int cause = watcher->holder >= 0 && mp_ring_map(&watcher->ring, watcher->holder, RING_PAGES)
                    ? 0
                    : errno;
    while (!cause && watcher->slot_count < MP_WATCH_SLOTS) {
        cause = open_slot(watcher, &watcher->slots[watcher->slot_count], IDLE_ADDRESS, true);
        watcher->slot_count += !cause;
    }
    return watcher->slot_count ? 0 : cause;
}

void mp_watcher_deinit(struct mp_watcher *watcher)
{
    for (size_t i = 0; i < watcher->slot_count; i++)
        mp_close(&watcher->slots[i].fd);
    mp_ring_unmap(&watcher->ring);
    if (watcher->tid)
        mp_close(&watcher->holder);
    *watcher = (struct mp_watcher){0};
}

bool mp_watch_aim(struct mp_watcher *watcher, struct mp_watch_slot *slot, uint64_t address,
                  bool writes_only)
{
    /* Newer kernels never restart a watchpoint that has used up its hits. */
    if (slot->spent || slot->fd < 0) {
        mp_close(&slot->fd);
        return !open_slot(watcher, slot, address, writes_only);
    }
    struct perf_event_attr attr = watch_attr(address, writes_only);
    if ((address != slot->address || writes_only != slot->writes_only) &&
        mp_kernel_ioctl(slot->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, (unsigned long)&attr))
        return false;
    slot->address = address;
    slot->writes_only = writes_only;
    return true;
}

bool mp_watch_arm(struct mp_watch_slot *slot)
{
    /* The kernel adds this to the hits that the last probe left over. */
    if (mp_kernel_ioctl(slot->fd, PERF_EVENT_IOC_REFRESH, MP_WATCH_HITS - slot->hits_left))
        return false;
    slot->hits_left = MP_WATCH_HITS;
    return true;
}

void mp_watch_disarm(struct mp_watch_slot *slot)
{
    mp_kernel_ioctl(slot->fd, PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t mp_watch_time_running(struct mp_watch_slot *slot)
{
    uint64_t values[2] = {0, slot->ran}, before = slot->ran;
    mp_kernel_read(slot->fd, values, sizeof(values));
    slot->ran = values[1];
    return slot->ran - before;
}

struct mp_watch_slot *mp_watcher_next_hit(struct mp_watcher *watcher, struct mp_cursor *records,
                                          struct mp_sample *hit)
{
    const struct perf_event_attr attr = watch_attr(0, false);
    while (mp_left(records) >= MP_RECORD_HEADER_SIZE) {
        struct mp_record_header header = mp_record_header(records->at, false);
        struct mp_cursor body = mp_take(records, MP_MAX(header.size, sizeof(header)));
        mp_take(&body, sizeof(header));
        *hit = (struct mp_sample){0};
        if (header.type != PERF_RECORD_SAMPLE || !mp_sample_parse(&attr, body, hit))
            continue;
        uint64_t id = mp_u64(&body);
        for (struct mp_watch_slot *slot = watcher->slots;
             slot < watcher->slots + watcher->slot_count; slot++) {
            if (slot->id == id && slot->hits_left) {
                slot->spent = !--slot->hits_left;
                return slot;
            }
        }
    }
    return NULL;
}

static int by_value(const void *left, const void *right)
{
    return MP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

int mp_watch_calibrate(struct mp_hit_cost *cost)
{
    enum { ROUNDS = 5 };
    struct mp_watcher watcher;
    int cause = mp_watcher_init(&watcher, (uint32_t)gettid());
    uint64_t plain[ROUNDS], last[ROUNDS];
    volatile uint64_t word;
    for (size_t round = 0; !cause && round < ROUNDS; round++) {
        if (!mp_watch_aim(&watcher, watcher.slots, (uintptr_t)&word, true) ||
            !mp_watch_arm(watcher.slots))
            cause = errno;
        for (int i = 0; i < MP_WATCH_HITS; i++)
            word = 0;
        mp_watch_disarm(watcher.slots);
        MP_AUTOVEC mp_bytes bytes = {0};
        mp_vec_extend(&bytes, 0);
        mp_ring_drain(&watcher.ring, &bytes);
        struct mp_cursor records = mp_cursor(bytes.at, bytes.count, false);
        struct mp_sample hit;
        uint64_t times[MP_WATCH_HITS] = {0};
        for (size_t i = 0; !cause && i < MP_WATCH_HITS; i++) {
            if (mp_watcher_next_hit(&watcher, &records, &hit))
                times[i] = hit.time;
            else
                cause = ENODEV; /* some hypervisors accept watchpoints, and never fire them */
        }
        plain[round] = times[1] - times[0];
        last[round] = times[MP_WATCH_HITS - 1] - times[MP_WATCH_HITS - 2];
    }
    mp_watcher_deinit(&watcher);
    if (cause)
        return cause;
    qsort(plain, ROUNDS, sizeof(*plain), by_value);
    qsort(last, ROUNDS, sizeof(*last), by_value);
    *cost = (struct mp_hit_cost){plain[ROUNDS / 2], last[ROUNDS / 2]};
    return 0;
}
