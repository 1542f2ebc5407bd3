#include "output/gains.h"

#include "output/wording.h"

#include <math.h>
#include <stdio.h>

const char *mp_gain_remedy(struct mp_gain gain, const struct mp_run *run)
{
    static const char *const remedies[MP_GAIN_STATES] = {
        [MP_GAIN_WAITS] =
            "A thread that runs alone then only spins or sleeps. Time the fix instead.",
        [MP_GAIN_NO_PROGRESS] =
            "Name a function that they call once for each unit of work, with --progress FUNCTION.",
        [MP_GAIN_UNMET] = "Record for longer.",
        [MP_GAIN_TOO_SHORT] = "Record for a second or more of that.",
        [MP_GAIN_FORBIDDEN] =
            "That needs ptrace, which a debugger, seccomp or kernel.yama.ptrace_scope can refuse.",
        [MP_GAIN_NO_SIGNAL] = "Leave SIGURG or SIGCHLD unblocked in it.",
        [MP_GAIN_NO_MEANS] = "Raise ulimit -n and ulimit -l, or use a smaller -m.",
        [MP_GAIN_FILTERED] = "Leave out the filters.",
    };
    return gain.state == MP_GAIN_NO_PROGRESS && run->progress
               ? "Give --progress a function that all of them call."
               : remedies[gain.state];
}

struct mp_short_text mp_gain_range(struct mp_gain gain)
{
    struct mp_short_text out;
    snprintf(out.text, sizeof(out.text), "%.0f to %.0f%%", 100 * gain.share.low,
             fmax(100 * gain.share.high, 1));
    return out;
}

const char *mp_finding_headline(const struct mp_summary *summary, const struct mp_finding *finding,
                                struct mp_arena *arena)
{
    if (finding->gain.state != MP_GAIN_MEASURED)
        return mp_arena_format(arena, "up to %s of %s", mp_percent(finding->cost).text,
                               mp_measure_phrase(summary));
    return mp_arena_format(arena, "fixing it saves %.0f%% of CPU time (measured: %s)",
                           100 * finding->gain.share.estimate, mp_gain_range(finding->gain).text);
}

const char *mp_gain_remark(const struct mp_summary *summary, const struct mp_finding *finding,
                           struct mp_arena *arena)
{
    const struct mp_gain gain = finding->gain;
    const char *remedy = mp_gain_remedy(gain, &summary->run);
    if (gain.state == MP_GAIN_UNMEASURED)
        return NULL;
    if (gain.state != MP_GAIN_MEASURED)
        return mp_arena_format(arena, "The gain of a fix is unknown: %s.%s%s", mp_gain_reason(gain),
                               remedy ? " " : "", remedy ? remedy : "");
    if (finding->verdict == MP_MIXED)
        return mp_arena_format(
            arena,
            "The measured gain is that of removing all sharing of this data. "
            "Removing only the false sharing is inferred to save ~%s.",
            mp_percent(gain.share.estimate * finding->false_fraction.estimate).text);
    if (finding->verdict == MP_FALSE_SHARING)
        return NULL;
    bool atomic = false;
    mp_array_each (access, finding->accesses, finding->access_count)
        atomic |= access->locked;
    return mp_arena_format(
        arena, "The measured gain is that of removing all sharing of this data.%s",
        atomic ? " A fix that also needs no atomic instructions saves more." : "");
}
