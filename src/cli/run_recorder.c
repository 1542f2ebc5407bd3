#include "cli/run_recorder.h"

#include "cli/options/record.h"
#include "cli/tell.h"
#include "output/numbers.h"
#include "record/recorder.h"

bool mp_has_target(const struct mp_arguments *arguments, char **words)
{
    const struct mp_record_options *options = &arguments->record;
    return *words || options->pids.count || options->tids.count || options->all_cpus ||
           options->some_cpus || options->cgroup;
}

struct mp_error *mp_run_recorder(struct mp_arguments *arguments, char **words, int *status)
{
    struct mp_record_options *options = &arguments->record;
    struct mp_outcome outcome;
    options->command = *words ? words : NULL;
    options->cache = arguments->no_cache ? NULL : arguments->search.cache;
    if (!options->output)
        options->output = "memprof.data";
    MP_TRY(mp_check_record_options(options));
    MP_TRY(mp_record(options, &outcome));
    const struct mp_record_counts *counts = &outcome.counts;
    MP_AUTOFREE char *what =
        options->pt_terms
            ? mp_format("%s of trace", mp_size(counts->trace_bytes).text)
            : mp_format("%s sample%s", mp_count(counts->samples).text, mp_plural(counts->samples));
    mp_tell("wrote %s to %s (%s, engine %s).", what,
            strcmp(options->output, "-") ? options->output : "standard output",
            mp_size(outcome.bytes).text, outcome.engine);
    if (counts->lost)
        mp_tell("%s records were lost because a buffer was full. Use a larger -m or a lower -F.",
                mp_count(counts->lost).text);
    if (counts->truncations)
        mp_tell("the trace was truncated %s time%s by a full buffer. Use a larger -m ,SIZE.",
                mp_count(counts->truncations).text, mp_plural(counts->truncations));
    if (counts->throttles)
        mp_tell("the kernel throttled sampling %s times. Use a lower -F, or raise "
                "kernel.perf_event_max_sample_rate.",
                mp_count(counts->throttles).text);
    *status = outcome.status;
    return NULL;
}
