/*
 * Uses libmemprof: counts a recording's samples, and lists its contended lines.
 *
 *     cc list_findings.c $(pkg-config --cflags --libs memprof) -o list_findings
 */
#include <ctype.h>
#include <memprof/memprof.h>
#include <stdio.h>

/* Names come from the recording, and must not steer the terminal. */
static void print_text(FILE *out, const char *text, char end)
{
    for (text = text ? text : "?"; *text; text++)
        fputc(isprint((unsigned char)*text) ? *text : '?', out);
    fputc(end, out);
}

int main(int argc, char **argv)
{
    static const char *const verdicts[] = {"unproven", "false sharing", "true sharing", "mixed"};
    struct memprof_recording *recording = memprof_open(argc > 1 ? argv[1] : "memprof.data", NULL);
    unsigned long samples = 0, stores = 0;
    for (const struct memprof_sample *sample; (sample = memprof_next_sample(recording)); samples++)
        stores += sample->op == MEMPROF_OP_STORE || sample->op == MEMPROF_OP_MODIFY;
    printf("%lu samples, %lu of them writing\n", samples, stores);

    const struct memprof_finding *finding;
    for (size_t i = 0; (finding = memprof_finding_at(recording, i)); i++) {
        printf(finding->gain_unknown ? "%s, up to %.0f%%\n" : "%s, fixing it saves %.0f%%\n",
               finding->verdict <= MEMPROF_MIXED ? verdicts[finding->verdict] : "other",
               100 * (finding->gain_unknown ? finding->cost : finding->gain));
        for (size_t k = 0; k < finding->access_count; k++) {
            printf("  thread %u: ", finding->accesses[k]->tid);
            print_text(stdout, finding->accesses[k]->data, ' ');
            print_text(stdout, finding->accesses[k]->srcline, '\n');
        }
    }

    for (size_t i = 0; memprof_warning(recording, i); i++)
        print_text(stderr, memprof_warning(recording, i), '\n');
    const char *error = memprof_error(recording);
    if (error)
        print_text(stderr, error, '\n');
    int status = error != NULL;
    memprof_close(recording);
    return status;
}
