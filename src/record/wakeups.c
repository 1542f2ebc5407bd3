#include "record/wakeups.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void mp_ask_for_prompt_wakeups(uint64_t slice)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } scheduling = {0};
    prctl(PR_SET_TIMERSLACK, 1);
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof(scheduling), 0) == 0 &&
        !scheduling.policy) {
        scheduling.runtime = slice;
        syscall(SYS_sched_setattr, 0, &scheduling, 0);
    }
}
