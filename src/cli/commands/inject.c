/* memprof inject: writes an SPE or Intel PT trace as plain samples. */
#include "analysis/inject.h"
#include "cli/commands/table.h"
#include "cli/job.h"
#include "cli/options/values.h"
#include "cli/tell.h"
#include "output/numbers.h"
#include "record/destination.h"

static struct mp_error *run(struct mp_arguments *arguments, char **words)
{
    MP_AUTO(mp_job_deinit) struct mp_job job = {0};
    MP_AUTO(mp_destination_deinit) struct mp_destination destination = {.fd = -1};
    struct mp_summary summary;
    if (*words)
        return mp_error(MP_ERROR_USAGE,
                        "memprof inject takes no '%s'. Name the recording with -i, "
                        "and the result with -o.",
                        *words);
    if (!arguments->output)
        return mp_error(MP_ERROR_USAGE,
                        "memprof inject needs a place for its result. Give -o FILE.");
    MP_TRY(mp_job_init(&job, arguments));
    MP_TRY(mp_job_load(&job, arguments, words));
    MP_TRY(mp_inject_check(&job.recording->file));
    MP_TRY(mp_destination_init(&destination, arguments->output));
    job.query.streaming = true;
    MP_TRY(mp_inject(&job.query, destination.fd, destination.name, destination.pipe, &summary));
    MP_TRY(mp_perf_file_check(&job.recording->file));
    MP_TRY(mp_destination_claim(&destination));
    mp_job_tell_warnings(&job, &summary);
    uint64_t samples = summary.totals.samples;
    mp_tell("wrote %s decoded sample%s to %s.", mp_count(samples).text, mp_plural(samples),
            destination.name);
    return NULL;
}

static const struct mp_option options[] = {
    {"input", 'i', "FILE", "the recording (memprof.data, else perf.data); - is standard input",
     mp_parse_text, MP_FIELD(input)},
    {"output", 'o', "FILE", "write here; - is standard output", mp_parse_text, MP_FIELD(output)},
    {"symfs", 0, "DIR", "look for the recorded binaries under this root", mp_parse_text,
     MP_FIELD(search.symfs)},
    {"buildid-dir", 0, "DIR", NULL, mp_parse_text, MP_FIELD(search.cache)},
    {"strip", 0, NULL, NULL, mp_parse_flag, MP_FIELD(ignored)},
    {"force", 'f', NULL, NULL, mp_parse_flag, MP_FIELD(ignored)},
    {NULL},
};

const struct mp_command mp_command_inject = {
    .name = "inject",
    .usage = "[OPTIONS] -o FILE",
    .summary = "write an SPE or Intel PT trace as plain samples",
    .examples = "  memprof inject -i spe.data -o plain.data\n"
                "  memprof inject --itrace=w -i pt.data -o payloads.data\n",
    .options = {options, mp_trace_options},
    .formats = "text",
    .run = run,
};
