#include "cli/cli.h"

static struct mp_error *run(struct mp_arguments *arguments, char **words)
{
    MP_AUTO(mp_job_deinit) struct mp_job job = {0};
    MP_AUTO(mp_contention_deinit) struct mp_contention contention = {0};
    MP_TRY(mp_job_init(&job, arguments));
    if (!job.format->contention)
        return mp_job_refuse_format(&job, "c2c");
    MP_TRY(mp_job_load(&job, arguments, words));
    MP_TRY(mp_contention_find(&job.profile, &arguments->contention, &contention));
    MP_TRY(mp_job_open_output(&job));
    job.format->contention(job.out, &job.profile, &contention);
    return mp_job_finish(&job);
}

static const struct mp_option options[] = {
    {"show-all", 0, NULL, "also list the lines that cost next to nothing", mp_parse_flag,
     MP_FIELD(contention.show_all)},
    {"double-cl", 0, NULL, "also report neighbours within 128 bytes", mp_parse_flag,
     MP_FIELD(contention.double_lines)},
    {NULL},
};

const struct mp_command mp_command_c2c = {
    .name = "c2c",
    .usage = "[OPTIONS] [-- COMMAND...]",
    .summary = "find contended cache lines, and tell false sharing from true",
    .examples = "  memprof c2c -- ./server\n"
                "  memprof c2c -i perf.data --format json\n",
    .options = {options, mp_input_options, mp_filter_options},
    .records = true,
    .run = run,
};
