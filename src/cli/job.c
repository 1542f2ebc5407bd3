/* What the reporting commands share: finding the recording, and writing the result. */
#include "base/file.h"
#include "cli/cli.h"
#include "output/text/header.h"
#include "profile/tracing.h"

#include <signal.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static struct mp_error *parse_colouring(struct mp_arguments *arguments,
                                        const struct mp_option *option, char *text)
{
    static const char *const names[] = {"auto", "always", "never"};
    for (size_t i = 0; i < MP_COUNT(names); i++) {
        if (strcasecmp(mp_trim(text), names[i]) == 0) {
            arguments->screen.colouring = (enum mp_colouring)i;
            return NULL;
        }
    }
    return mp_error(MP_ERROR_USAGE, "--%s takes auto, always or never, not '%s'.", option->name,
                    text);
}

const struct mp_option mp_input_options[] = {
    {"input", 'i', "FILE", "the recording (memprof.data, else perf.data); - is standard input",
     mp_parse_text, MP_FIELD(input)},
    {"output", 'o', "FILE", "write the result here", mp_parse_text, MP_FIELD(output)},
    {"format", 0, "FORMAT", "text, json or csv", mp_parse_text, MP_FIELD(format)},
    {"symfs", 0, "DIR", "look for the recorded binaries under this root", mp_parse_text,
     MP_FIELD(search.symfs)},
    {"vmlinux", 'k', "FILE", "the recorded kernel, for its names", mp_parse_text,
     MP_FIELD(search.vmlinux)},
    {"buildid-dir", 0, "DIR", NULL, mp_parse_text, MP_FIELD(search.cache)},
    {"header", 0, NULL, "first describe the machine and the events (--header-only)", mp_parse_flag,
     MP_FIELD(header)},
    {"color", 0, "WHEN", "auto, always or never", parse_colouring, .choices = "auto always never"},
    {"no-pager", 0, NULL, "do not page on a terminal", mp_parse_flag, MP_FIELD(screen.no_pager)},
    {"header-only", 0, NULL, NULL, mp_parse_flag, MP_FIELD(header_only)},
    {"stdio", 0, NULL, NULL, mp_parse_flag, MP_FIELD(ignored)},
    {"force", 'f', NULL, NULL, mp_parse_flag, MP_FIELD(ignored)},
    {NULL},
};

static bool is_recording(const char *path)
{
    MP_AUTO(mp_close) int fd = mp_open_regular(path);
    char magic[9] = "";
    return fd >= 0 && read(fd, magic, 8) == 8 &&
           (strcmp(magic, "PERFILE2") == 0 || strcmp(magic, "2ELIFREP") == 0);
}

struct mp_error *mp_job_init(struct mp_job *job, const struct mp_arguments *arguments)
{
    job->format =
        arguments->format ? mp_format_find(mp_trim((char *)arguments->format)) : mp_formats;
    job->screen = arguments->screen;
    job->screen.path =
        arguments->output && strcmp(arguments->output, "-") != 0 ? arguments->output : NULL;
    job->screen.for_people = job->format == mp_formats;
    job->header = arguments->header || arguments->header_only;
    if (job->format->for_files && !job->screen.path && isatty(STDOUT_FILENO))
        return mp_error(MP_ERROR_USAGE, "--format %s is not for a terminal. Name a file with -o.",
                        job->format->name);
    if (job->screen.path && is_recording(job->screen.path))
        return mp_error(MP_ERROR_USAGE,
                        "-o %s would overwrite a recording. Choose another name for the report; -i "
                        "names the recording.",
                        job->screen.path);
    return NULL;
}

static bool same_file(const char *one, const char *other)
{
    struct stat a, b;
    return strcmp(one, other) == 0 || (stat(one, &a) == 0 && stat(other, &b) == 0 &&
                                       a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

static void show_progress(double fraction)
{
    fprintf(stderr, "memprof: reading, %2.0f%%\r", 100 * MP_MIN(fraction, 0.99));
}

static struct mp_error *record_first(struct mp_arguments *arguments, char **words, const char *path,
                                     int *status)
{
    struct stat file;
    if (strcmp(path, "-") == 0)
        return mp_error(MP_ERROR_USAGE,
                        "-i - reads a recording, and a command makes one. Leave out one of them.");
    if (*words && !words[1] && stat(*words, &file) == 0 && S_ISREG(file.st_mode) &&
        !(file.st_mode & 0111))
        return mp_error(MP_ERROR_USAGE,
                        "%s is not executable. To read a recording, name it with -i.", *words);
    arguments->record.output = path;
    arguments->record.command_to_stderr = !arguments->output;
    MP_TRY(mp_run_recorder(arguments, words, status));
    if (*status)
        mp_tell("%s ended with status %d.", *words, *status);
    return NULL;
}

static void narrow(struct mp_job *job, struct mp_arguments *arguments, bool just_recorded)
{
    const struct mp_record_options *named = &arguments->record;
    struct mp_filter *filter = &arguments->filter;
    filter->ops = named->ops;
    if (!just_recorded) {
        filter->pids = named->pids.at;
        filter->pid_count = named->pids.count;
        filter->tids = named->tids.at;
        filter->tid_count = named->tids.count;
        filter->cpus = named->some_cpus ? &named->cpus : NULL;
    }
    const char *lack = mp_key_lacks(filter->cpus  ? PERF_SAMPLE_CPU
                                    : filter->ops ? PERF_SAMPLE_DATA_SRC
                                                  : 0,
                                    &job->profile);
    if (lack)
        mp_reader_warn(&job->profile.reader,
                       "no sample can pass that filter: the recording has no %s.", lack);
    mp_filter_attach(filter, &job->profile);
}

struct mp_error *mp_job_load(struct mp_job *job, struct mp_arguments *arguments, char **words)
{
    /* Processes and CPUs narrow a recording that exists, unless something else asks for a new one.
     */
    bool records =
        *words || (mp_has_target(arguments, words) &&
                   (arguments->record_option || (arguments->attach && !arguments->input)));
    const char *path = arguments->input;
    if (!path)
        path = records || access("memprof.data", F_OK) == 0 || access("perf.data", F_OK) != 0
                   ? "memprof.data"
                   : "perf.data";
    if (job->screen.path && same_file(job->screen.path, path))
        return mp_error(MP_ERROR_USAGE,
                        "-o %s would overwrite the recording. Choose another name for the report.",
                        job->screen.path);
    if (!records && arguments->record_option)
        return mp_error(
            MP_ERROR_USAGE,
            "--%s is for recording, and there is no command to record. Add one after --.",
            arguments->record_option);
    if (arguments->search.symfs && access(arguments->search.symfs, X_OK) != 0)
        return mp_error(MP_ERROR_SYSTEM, "cannot use --symfs %s: %m.", arguments->search.symfs);
    if (arguments->search.vmlinux && access(arguments->search.vmlinux, R_OK) != 0)
        return mp_error(MP_ERROR_SYSTEM, "cannot use --vmlinux %s: %m.", arguments->search.vmlinux);
    if (records)
        MP_TRY(record_first(arguments, words, path, &job->command_status));
    MP_TRY(mp_profile_init(&job->profile, path, &arguments->search, &arguments->itrace));
    narrow(job, arguments, records);
    if (isatty(STDERR_FILENO))
        job->profile.reader.progress = show_progress;
    return NULL;
}

struct mp_error *mp_job_open_output(struct mp_job *job)
{
    if (job->profile.reader.progress && job->profile.reader.touched)
        fputs("\033[K", stderr);
    job->profile.reader.progress = NULL;
    signal(SIGPIPE, SIG_DFL); /* a closed pipe ends us quietly, whatever our parent chose */
    MP_TRY(mp_screen_open(&job->screen));
    job->out = job->screen.out;
    if (job->header)
        mp_header_text(job->screen.for_people ? job->out : stderr, job->profile.header);
    return NULL;
}

struct mp_error *mp_job_draw(struct mp_job *job, const struct mp_contention *contention,
                             const struct mp_report *report)
{
    MP_AUTO(mp_contention_deinit) struct mp_contention own = {0};
    MP_AUTO(mp_html_model_deinit) struct mp_html_model model = {&job->profile, contention, report};
    if (!contention && (job->profile.measure != MP_MEASURE_PERIOD || !report)) {
        MP_TRY(mp_contention_find(&job->profile, &(struct mp_contention_options){0}, &own));
        model.contention = &own;
    }
    MP_TRY(mp_html_model_build(&model));
    mp_profile_check_binaries(&job->profile);
    MP_TRY(mp_job_open_output(job));
    job->format->html(job->out, &model);
    return mp_job_finish(job);
}

void mp_job_tell_warnings(struct mp_job *job)
{
    mp_profile_check_binaries(&job->profile);
    mp_vec_each (warning, &job->profile.reader.warnings)
        mp_tell("warning: %s", *warning);
    MP_AUTOFREE char *losses = mp_tracing_losses(&job->profile.totals.trace);
    if (losses)
        mp_tell("warning: %s", losses);
}

struct mp_error *mp_job_finish(struct mp_job *job)
{
    struct mp_error *error = mp_screen_close(&job->screen);
    mp_job_tell_warnings(job);
    return error;
}

void mp_job_deinit(struct mp_job *job)
{
    free(mp_screen_close(&job->screen));
    mp_profile_deinit(&job->profile);
}
