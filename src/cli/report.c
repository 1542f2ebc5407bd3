#include "cli/cli.h"

static struct mp_error *add_key(struct mp_report_options *options, const char *name)
{
    const struct mp_key *key;
    MP_TRY(mp_key_find(name, &key));
    for (size_t i = 0; i < options->key_count; i++)
        if (options->keys[i] == key)
            return NULL;
    if (options->key_count == MP_MAX_KEYS)
        return mp_error(MP_ERROR_USAGE, "a report takes at most %d sort keys.", MP_MAX_KEYS);
    options->keys[options->key_count++] = key;
    return NULL;
}

static struct mp_error *add_default_keys(struct mp_report_options *options,
                                         const struct mp_profile *profile)
{
    static const char *const defaults[][3] = {[MP_MEASURE_TIME] = {"op", "symbol", "dcacheline"},
                                              [MP_MEASURE_LATENCY] = {"mem", "snoop", "symbol"},
                                              [MP_MEASURE_PERIOD] = {"comm", "dso", "symbol"}};
    for (size_t i = 0; i < MP_COUNT(defaults[0]); i++)
        MP_TRY(add_key(options, defaults[profile->measure][i]));
    return NULL;
}

static struct mp_error *run(struct mp_arguments *arguments, char **words)
{
    MP_AUTO(mp_job_deinit) struct mp_job job = {0};
    MP_AUTO(mp_report_deinit) struct mp_report report = {0};
    struct mp_report_options options = {.least_share = arguments->least_share};
    MP_TRY(mp_job_init(&job, arguments));
    if (!job.format->report)
        return mp_job_refuse_format(&job, "report");
    mp_vec_each (name, &arguments->sort)
        MP_TRY(add_key(&options, *name));
    MP_TRY(mp_job_load(&job, arguments, words));
    if (!options.key_count)
        MP_TRY(add_default_keys(&options, &job.profile));
    MP_TRY(mp_report_build(&job.profile, &options, &report));
    MP_TRY(mp_job_open_output(&job));
    job.format->report(job.out, &report);
    return mp_job_finish(&job);
}

static const struct mp_option options[] = {
    {"sort", 's', "KEYS", "group by these, such as mem,snoop,dcacheline", mp_parse_list,
     MP_FIELD(sort)},
    {"percent-limit", 0, "PERCENT", "leave out smaller rows", mp_parse_share,
     MP_FIELD(least_share)},
    {NULL},
};

const struct mp_command mp_command_report = {
    .name = "report",
    .usage = "[OPTIONS] [-- COMMAND...]",
    .summary = "group samples by code, data or memory level",
    .examples = "  memprof report --sort mem,snoop,dcacheline\n"
                "  memprof report --sort symbol,srcline -- ./server\n",
    .options = {options, mp_input_options},
    .records = true,
    .run = run,
};
