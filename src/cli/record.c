#include "base/clock.h"
#include "cli/cli.h"
#include "output/text.h"
#include "record/recorder.h"

const struct mp_option mp_record_options[] = {
    {"freq", 'F', "HZ", "samples per second of each thread", mp_parse_number,
     MP_FIELD(record.frequency), 1, 1000000},
    {"duration", 0, "TIME", "stop after this long, and end a launched command", mp_parse_seconds,
     MP_FIELD(record.duration), MP_SECOND, 1},
    {"no-probes", 0, NULL, "leave the hardware watchpoints alone", mp_parse_flag,
     MP_FIELD(record.no_probes)},
    {NULL},
};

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
    if (!options->output)
        options->output = "memprof.data";
    MP_TRY(mp_record(options, &outcome));
    const struct mp_tally *tally = &outcome.tally;
    mp_tell("wrote %s sample%s to %s (%s, engine %s).", mp_count(tally->samples).text,
            mp_plural(tally->samples),
            strcmp(options->output, "-") ? options->output : "standard output",
            mp_size(outcome.bytes).text, outcome.engine);
    if (tally->lost)
        mp_tell("%s records were lost because a buffer was full. Use a larger -m or a lower -F.",
                mp_count(tally->lost).text);
    if (tally->throttles)
        mp_tell("the kernel throttled sampling %s times. Use a lower -F, or raise "
                "kernel.perf_event_max_sample_rate.",
                mp_count(tally->throttles).text);
    *status = outcome.status;
    return NULL;
}

static struct mp_error *run(struct mp_arguments *arguments, char **words)
{
    if (!mp_has_target(arguments, words))
        return mp_error(
            MP_ERROR_USAGE,
            "there is nothing to record. Give a command, as in: memprof record -- ./program");
    return mp_run_recorder(arguments, words, &arguments->status);
}

static const struct mp_option options[] = {
    {"output", 'o', "FILE", "write here, not to memprof.data; - is standard output", mp_parse_text,
     MP_FIELD(record.output)},
    {NULL},
};

const struct mp_command mp_command_record = {
    .name = "record",
    .usage = "[OPTIONS] [--] COMMAND...",
    .summary = "sample a program's memory accesses into a file",
    .examples = "  memprof record -- ./server --port 8080\n"
                "  memprof record --duration 10s -o before.data -- ./server\n",
    .options = {options},
    .records = true,
    .run = run,
};
