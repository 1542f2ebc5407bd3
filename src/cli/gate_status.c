#include "cli/gate_status.h"

#include "cli/command.h"
#include "cli/tell.h"
#include "output/numbers.h"

int mp_gate_tell(struct mp_gate *gate, const struct mp_contention *contention, int command_status)
{
    enum { MOST_TOLD = 10 };
    size_t told = 0;
    mp_vec_each (rule, &gate->suppressions)
        if (!rule->used)
            mp_tell("the suppression at %s matched no finding.", rule->place);
    if (!gate->verdicts)
        return MP_EXIT_DONE;
    mp_vec_each (finding, &contention->findings) {
        if (!finding->fails || told++ >= MOST_TOLD)
            continue;
        const char *rule = mp_gate_suggest(gate, finding);
        mp_tell("gate failed: #%zu is %s, and %s %s.%s%s",
                (size_t)(finding - contention->findings.at) + 1, mp_verdict_name(finding->verdict),
                finding->gain.state == MP_GAIN_MEASURED ? "fixing it saves" : "costs up to",
                mp_percent(mp_finding_worth(finding)).text,
                rule ? " To accept it, put this in a file for --suppressions: " : "",
                rule ? rule : "");
    }
    if (gate->outcome == MP_GATE_TRIPPED)
        return MP_EXIT_GATE;
    if (command_status || gate->outcome == MP_GATE_UNDECIDED) {
        mp_tell("the gate cannot judge this run: %s.",
                command_status ? "the command failed" : gate->reason);
        return MP_EXIT_FAILED;
    }
    double busy = mp_few_busy_cpus(&contention->summary);
    if (contention->summary.totals.threads < 2)
        mp_tell("warning: only one thread was sampled, and it takes two to contend.");
    else if (busy > 0)
        mp_tell(
            "warning: the threads kept only %.1f CPUs busy, so they had little chance to contend.",
            busy);
    mp_tell("gate passed: no finding of that kind costs %g%% or more, unless it is accepted.",
            100 * gate->least_cost);
    return MP_EXIT_DONE;
}
