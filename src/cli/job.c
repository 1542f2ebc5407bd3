/* What the reporting commands share: finding the recording, and writing the result. */
#include "cli/cli.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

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
    {"header-only", 0, NULL, NULL, mp_parse_flag, MP_FIELD(header_only)},
    {"stdio", 0, NULL, NULL, mp_parse_flag, MP_FIELD(ignored)},
    {"force", 'f', NULL, NULL, mp_parse_flag, MP_FIELD(ignored)},
    {NULL},
};

struct mp_error *mp_job_init(struct mp_job *job, const struct mp_arguments *arguments)
{
    const char *format = arguments->format ? mp_trim((char *)arguments->format) : "text";
    job->format = mp_format_find(format);
    job->output =
        arguments->output && strcmp(arguments->output, "-") != 0 ? arguments->output : NULL;
    job->header = arguments->header || arguments->header_only;
    return job->format ? NULL
                       : mp_error(MP_ERROR_USAGE,
                                  "there is no format '%s'. Choose text, json or csv.", format);
}

struct mp_error *mp_job_refuse_format(const struct mp_job *job, const char *command)
{
    return mp_error(MP_ERROR_USAGE, "memprof %s has no %s format. Choose text or json.", command,
                    job->format->name);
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

static struct mp_error *record_first(struct mp_arguments *arguments, char **words, const char *path)
{
    int status = 0;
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
    MP_TRY(mp_run_recorder(arguments, words, &status));
    if (status)
        mp_tell("%s ended with status %d.", *words, status);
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
    if (job->output && same_file(job->output, path))
        return mp_error(MP_ERROR_USAGE,
                        "-o %s would overwrite the recording. Choose another name for the report.",
                        job->output);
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
        MP_TRY(record_first(arguments, words, path));
    MP_TRY(mp_profile_init(&job->profile, path, &arguments->search));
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
    job->out = job->output ? fopen(job->output, "we") : stdout;
    if (job->out && job->header)
        mp_header_text(strcmp(job->format->name, "text") == 0 ? job->out : stderr,
                       job->profile.header);
    return job->out
               ? NULL
               : mp_error(MP_ERROR_SYSTEM,
                          "cannot write %s: %m. Choose another place with -o FILE.", job->output);
}

struct mp_error *mp_job_finish(struct mp_job *job)
{
    struct mp_error *error = NULL;
    if (fflush(job->out) != 0 || ferror(job->out))
        error = mp_error(MP_ERROR_SYSTEM, "cannot write to %s: %m.",
                         job->output ? job->output : "standard output");
    mp_profile_check_binaries(&job->profile);
    mp_vec_each (warning, &job->profile.reader.warnings)
        mp_tell("warning: %s", *warning);
    return error;
}

void mp_job_deinit(struct mp_job *job)
{
    if (job->out && job->out != stdout)
        fclose(job->out);
    mp_profile_deinit(&job->profile);
}
