/* memprof topology: the caches and NUMA nodes of this machine or of a recording. */
#include "cli/commands/table.h"
#include "cli/job.h"
#include "cli/options/values.h"

static struct mp_error *run(struct mp_arguments *arguments, char **words)
{
    MP_AUTO(mp_job_deinit) struct mp_job job = {0};
    MP_AUTO(mp_topology_deinit) struct mp_topology here = {0};
    MP_TRY(mp_job_init(&job, arguments));
    if (*words)
        return mp_error(MP_ERROR_USAGE, "memprof topology takes no '%s'. Name a recording with -i.",
                        *words);
    MP_TRY(arguments->input ? mp_job_load(&job, arguments, words) : mp_topology_discover(&here));
    MP_TRY(mp_job_open_output(&job));
    job.format->topology(job.out, arguments->input ? &job.recording->header->topology : &here);
    return mp_job_finish(&job, NULL);
}

static const struct mp_option options[] = {
    {"input", 'i', "FILE", "the machine of this recording, not this one", mp_parse_text,
     MP_FIELD(input)},
    {"output", 'o', "FILE", "write the result here", mp_parse_text, MP_FIELD(output)},
    {"format", 0, "FORMAT", "text or json", mp_parse_text, MP_FIELD(format)},
    {NULL},
};

const struct mp_command mp_command_topology = {
    .name = "topology",
    .usage = "[OPTIONS]",
    .summary = "print the caches and NUMA nodes of this machine or of a recording",
    .examples = "  memprof topology\n  memprof topology -i perf.data --format json\n",
    .options = {options},
    .formats = "text or json",
    .run = run,
};
