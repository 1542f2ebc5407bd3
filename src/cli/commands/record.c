
#include "cli/options/record.h"
#include "cli/commands/table.h"
#include "cli/job.h"
#include "cli/options/values.h"
#include "cli/run_recorder.h"
#include "cli/tell.h"
#include "record/engines/choose.h"
#include "record/recorder.h"

#include <unistd.h>

static struct mp_error *dry_run(struct mp_arguments *arguments)
{
    const struct mp_record_options *options = &arguments->record;
    MP_AUTO(mp_job_deinit) struct mp_job job = {0};
    MP_AUTO(mp_target_deinit) struct mp_target target = {.cgroup = -1};
    MP_AUTO(mp_plan_deinit) struct mp_plan plan = {0};
    MP_AUTO(mp_sample_source_close) struct mp_sample_source *source = NULL;
    MP_TRY(mp_check_record_options(options));
    MP_TRY(mp_job_init(&job, arguments));
    MP_AUTOFREE char *bus = mp_format("%s/bus/event_source", options->sysfs ? options->sysfs : "");
    MP_AUTOFREE char *devices = mp_format("%s/devices", options->sysfs ? options->sysfs : "");
    if (options->sysfs && access(bus, X_OK) != 0 && access(devices, X_OK) != 0)
        return mp_error(MP_ERROR_SYSTEM, "%s is no copy of /sys: it has no bus/event_source.",
                        options->sysfs);
    if (!options->sysfs)
        MP_TRY(mp_target_init(&target, options, getpid()));
    MP_TRY(mp_open_engine(options, options->sysfs ? NULL : &target, &plan, &source));
    mp_vec_each (remark, &plan.remarks)
        mp_tell("%s", *remark);
    job.format->plan(stdout, &plan);
    return NULL;
}

static struct mp_error *run(struct mp_arguments *arguments, char **words)
{
    if (arguments->dry_run)
        return dry_run(arguments);
    if (arguments->record.sysfs || arguments->format)
        return mp_error(MP_ERROR_USAGE, "--%s goes with --dry-run only.",
                        arguments->format ? "format" : "sysfs");
    if (!mp_has_target(arguments, words))
        return mp_error(
            MP_ERROR_USAGE,
            "there is nothing to record. Give a command, as in: memprof record -- ./program");
    struct mp_outcome outcome;
    MP_TRY(mp_run_recorder(arguments, words, &outcome));
    mp_explain_few_samples(&arguments->record, &outcome);
    arguments->status = outcome.status;
    return NULL;
}

static const struct mp_option options[] = {
    {"output", 'o', "FILE", "write here, not to memprof.data; - is standard output", mp_parse_text,
     MP_FIELD(record.output)},
    {"dry-run", 0, NULL, "print the events that it would open (--format json)", mp_parse_flag,
     MP_FIELD(dry_run)},
    {"sysfs", 0, "DIR", "with --dry-run: plan from a copy of another machine's /sys", mp_parse_text,
     MP_FIELD(record.sysfs)},
    {"format", 0, "FORMAT", NULL, mp_parse_text, MP_FIELD(format)},
    {NULL},
};

const struct mp_command mp_command_record = {
    .name = "record",
    .usage = "[OPTIONS] [--] [COMMAND...]",
    .summary = "sample a program's memory accesses into a file",
    .examples = "  memprof record -- ./server --port 8080\n"
                "  memprof record --duration 10s -p $(pidof server)\n",
    .options = {options},
    .records = true,
    .formats = "text or json",
    .run = run,
};
