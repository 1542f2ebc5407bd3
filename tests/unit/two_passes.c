/*
 * Usage: two_passes FILE. Looks for contention in one open recording on two threads at once, and
 * prints what each found.
 */
#include "analysis/contention/contention.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

struct analysis {
    const struct mp_recording *recording;
    uint64_t samples;
    size_t findings;
    struct mp_error *error;
};

static void *analyse(void *argument)
{
    struct analysis *analysis = argument;
    MP_AUTO(mp_resolver_deinit) struct mp_resolver resolver = {0};
    MP_AUTO(mp_diagnostics_deinit) struct mp_diagnostics diagnostics = {0};
    MP_AUTO(mp_contention_deinit) struct mp_contention contention = {0};
    mp_resolver_init(&resolver, analysis->recording, NULL);
    analysis->error =
        mp_contention_find(&(struct mp_query){&resolver, &diagnostics},
                           &(struct mp_contention_options){.show_all = true}, &contention);
    analysis->samples = contention.summary.totals.samples;
    analysis->findings = contention.findings.count;
    return NULL;
}

int main(int argc, char **argv)
{
    const struct mp_recording *recording;
    MP_AUTOFREE struct mp_error *error = mp_recording_open(argv[argc - 1], NULL, &recording);
    if (error)
        return 1;
    struct analysis analyses[2] = {{recording}, {recording}};
    pthread_t thread;
    if (pthread_create(&thread, NULL, analyse, &analyses[0]))
        abort();
    analyse(&analyses[1]);
    pthread_join(thread, NULL);
    for (size_t i = 0; i < 2; i++)
        printf("%" PRIu64 " samples, %zu findings\n", analyses[i].samples, analyses[i].findings);
    mp_recording_close(recording);
    return analyses[0].error || analyses[1].error;
}
