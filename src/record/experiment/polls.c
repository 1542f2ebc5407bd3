#include "record/experiment/polls.h"

#include "base/clock.h"
#include "base/vec.h"

#include <sys/uio.h>

enum { WORD = sizeof(uint32_t) };

void mp_poll_words(struct mp_polls *polls, uint32_t tid, enum mp_window window)
{
    struct mp_poll_times *times = &polls->times;
    if (!polls->words.count || times->count == MP_POLLS)
        return;
    struct iovec to = {polls->values[times->count], polls->words.count * WORD},
                 from[MP_POLLED_WORDS];
    size_t ranges = 0;
    uint64_t end = 0;
    mp_array_each (address, polls->words.addresses, polls->words.count) {
        if (!ranges || *address != end)
            from[ranges++] = (struct iovec){(void *)(uintptr_t)*address};
        from[ranges - 1].iov_len += WORD;
        end = *address + WORD;
    }
    if (process_vm_readv((pid_t)tid, &to, 1, from, ranges, 0) != (ssize_t)to.iov_len)
        polls->words.count = 0;
    times->at[times->count].time = mp_now();
    times->at[times->count++].window = window;
}

static size_t accesses_to(const struct mp_trial *trial, size_t first)
{
    size_t count = 0;
    for (size_t i = 0; i < trial->sample_count; i++) {
        if (trial->samples[i].addr != trial->samples[first].addr)
            continue;
        if (i < first)
            return 0;
        count++;
    }
    return count;
}

struct mp_polled_words mp_choose_words(const struct mp_trial *trial, uint64_t sp, size_t red_zone)
{
    struct mp_polled_words words = {0};
    size_t counts[MP_TRIAL_SAMPLES] = {0};
    for (size_t i = 0; i < trial->sample_count; i++) {
        const uint64_t address = trial->samples[i].addr;
        if (address && address % WORD == 0 && sp - address - 1 >= red_zone)
            counts[i] = accesses_to(trial, i);
    }
    while (words.count < MP_HOT_WORDS) {
        size_t most = 0;
        for (size_t i = 1; i < trial->sample_count; i++)
            most = counts[i] > counts[most] ? i : most;
        if (counts[most] < 2)
            break;
        counts[most] = 0;
        words.addresses[words.count++] = trial->samples[most].addr;
    }
    for (size_t below = red_zone; sp && below >= WORD && words.count < MP_POLLED_WORDS;
         below -= WORD)
        words.addresses[words.count++] = sp - below;
    return words;
}
