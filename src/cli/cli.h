/* The command line. Commands and options are tables, which also make the help. */
#pragma once

#include "analysis/contention/contention.h"
#include "analysis/gate.h"
#include "analysis/report/report.h"
#include "cli/screen.h"
#include "output/formats.h"
#include "profile/filter.h"
#include "record/options.h"

enum mp_exit { MP_EXIT_DONE, MP_EXIT_FAILED, MP_EXIT_USAGE, MP_EXIT_GATE };

/* Everything that options can say. Zero is the default throughout. */
struct mp_arguments {
    struct mp_record_options record;
    struct mp_contention_options contention;
    struct mp_search search;
    const char *input, *output, *format;
    struct mp_report_options report;
    struct mp_filter filter;
    struct mp_itrace itrace;
    struct mp_gate gate;
    struct mp_screen screen;
    bool least_cost_given;
    mp_texts sort, fields;
    bool children, branch_mode, header, header_only;
    bool show_period, show_modes;
    enum mp_op operations;
    bool help, dry_run, workload, attach, like_perf_mem, no_cache, ignored;
    const char *record_option; /* the name of one that was given */
    int status;                /* to exit with, if nothing fails */
    struct mp_arena arena;
};

struct mp_option;
typedef struct mp_error *mp_option_parser(struct mp_arguments *arguments,
                                          const struct mp_option *option, char *text);

struct mp_option {
    const char *name;  /* NULL ends a table */
    char letter;       /* or 0 */
    const char *value; /* what the help calls its argument; NULL for a flag */
    const char *help;  /* NULL for a spelling that is only accepted */
    mp_option_parser *parse;
    size_t field;         /* an offset in mp_arguments */
    uint64_t least, most; /* for numbers */
    const char *choices;  /* for completion, separated by spaces */
};

/* The value "[X]" may be left out. "[=X]" may too, and is never the next word: a command may be. */
static inline bool mp_is_optional(const struct mp_option *option)
{
    return option->value && option->value[0] == '[';
}

/* What stands between an option's name and its value in the help. */
static inline const char *mp_value_gap(const struct mp_option *option)
{
    return mp_is_optional(option) && option->value[1] == '=' ? "" : " ";
}

#define MP_FIELD(member) offsetof(struct mp_arguments, member)

mp_option_parser mp_parse_flag, mp_parse_text, mp_parse_number, mp_parse_share, mp_parse_seconds,
    mp_parse_list, mp_parse_ids, mp_parse_engine, mp_parse_cpus, mp_parse_operations,
    mp_parse_fields, mp_parse_call_graph, mp_parse_names, mp_parse_comms;

struct mp_command {
    const char *name, *usage, *summary, *examples;
    const char *formats;                /* as a list for people */
    const struct mp_option *options[6]; /* up to a NULL */
    bool
        records; /* given a command or a target, it records first, and takes the options for that */
    /* `words` are those after the options, up to a NULL. */
    struct mp_error *(*run)(struct mp_arguments *arguments, char **words);
};

extern const struct mp_command mp_command_record, mp_command_c2c, mp_command_report,
    mp_command_script, mp_command_numa, mp_command_annotate, mp_command_topology, mp_command_doctor,
    mp_command_diff, mp_command_inject;
extern const struct mp_command *const mp_commands[]; /* up to a NULL */
extern const struct mp_option mp_record_options[], mp_input_options[], mp_filter_options[],
    mp_trace_options[], mp_gate_options[];

/* In any letter case. NULL if there is none. */
const struct mp_command *mp_command_find(const char *name);

/* Gives the words after the options. argv[0] is the command's name. */
struct mp_error *mp_parse_arguments(const struct mp_command *command, char **argv,
                                    struct mp_arguments *arguments, char ***words);
void mp_arguments_deinit(struct mp_arguments *arguments);

struct mp_listed_option {
    struct mp_option option;
    const struct mp_option *table;
};

typedef MP_VEC(struct mp_listed_option) mp_option_list;

/* Adds a command's options as it takes them: a name or a letter goes to the first that has it. */
void mp_list_options(const struct mp_command *command, mp_option_list *list);
void mp_print_overview(FILE *out);
void mp_print_help(FILE *out, const struct mp_command *command);
void mp_print_manual(FILE *out, const struct mp_command *command); /* NULL for memprof(1) */
void mp_print_bash_completion(FILE *out);
void mp_print_zsh_completion(FILE *out);

struct mp_error *mp_add_key(struct mp_report_options *options, const char *name);

struct mp_job;

/* Checks the gate's options; and says how it went, giving the exit status. */
struct mp_error *mp_gate_prepare(struct mp_arguments *arguments);
int mp_gate_tell(struct mp_gate *gate, const struct mp_contention *contention,
                 const struct mp_job *job);

/* Cuts the white space off both ends, in place. */
char *mp_trim(char *text);

/* Says something on standard error. */
void mp_tell(const char *format, ...) MP_PRINTF(1, 2);

/* Rewrites "c2c record", "mem report" and the like as our own commands. */
struct mp_error *mp_translate_perf_style(struct mp_arguments *arguments, char ***argv);

/* -c is a sampling period when it records, and something else in perf's reports. */
bool mp_is_count(const char *text);
struct mp_error *mp_parse_count(struct mp_arguments *arguments, char *text);

struct mp_error *mp_check_record_options(const struct mp_record_options *options);

/* Whether the arguments name something to record. */
bool mp_has_target(const struct mp_arguments *arguments, char **words);
struct mp_error *mp_run_recorder(struct mp_arguments *arguments, char **words, int *status);

/* What a reporting command works with. */
struct mp_job {
    struct mp_profile profile;
    const struct mp_format *format;
    struct mp_screen screen;
    bool header;
    int command_status; /* of the command that it recorded */
    FILE *out;
};

/* Finds the format. Do this, and every other check, before anything is recorded. */
struct mp_error *mp_job_init(struct mp_job *job, const struct mp_arguments *arguments);

/* Records if there is something to record, and opens the recording. */
struct mp_error *mp_job_load(struct mp_job *job, struct mp_arguments *arguments, char **words);
struct mp_error *mp_job_open_output(struct mp_job *job);
/* Closes the output, and tells the warnings. */
struct mp_error *mp_job_finish(struct mp_job *job);
void mp_job_tell_warnings(struct mp_job *job);
/* Writes the page for a format that has one. It finds the contention if that is NULL. */
struct mp_error *mp_job_draw(struct mp_job *job, const struct mp_contention *contention,
                             const struct mp_report *report);
void mp_job_deinit(struct mp_job *job);
