// Prints all that libmemprof says of a recording, a line for each thing.
// Usage: library_user FILE [OPTIONS_SIZE [UNKNOWN_OPTION]]
#include <memprof/memprof.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

int main(int argc, char **argv)
{
    struct {
        memprof_options known;
        long later;
    } options = {};
    options.known.size = argc > 2 ? atoi(argv[2]) : sizeof(options.known);
    options.later = argc > 3;
    memprof_recording *recording = memprof_open(argv[1], &options.known);
    printf("version %s\n", memprof_version());

    memprof_next_sample(recording); // a pass that is left half way must not matter
    for (size_t i = 0; auto finding = memprof_finding_at(recording, i); i++) {
        printf("finding %#" PRIx64 " %d %.2f %" PRIu64 "\n", finding->address, finding->verdict,
               finding->cost, finding->samples);
        for (size_t k = 0; k < finding->access_count; k++) {
            const memprof_access *access = finding->accesses[k];
            printf("access %u %u %u %s %s\n", access->tid, access->offset, access->size,
                   access->data, access->symbol);
        }
    }
    for (int pass = 0; pass < 2; pass++)
        while (auto sample = memprof_next_sample(recording))
            printf("sample %" PRIu64 " %u %d %#" PRIx64 " %" PRIu64 " %s %d %s\n", sample->time,
                   sample->tid, sample->cpu, sample->address, sample->latency, sample->level,
                   sample->hitm, sample->comm);
    for (size_t i = 0; auto warning = memprof_warning(recording, i); i++)
        printf("warning %s\n", warning);
    if (memprof_error(recording))
        printf("error %s\n", memprof_error(recording));
    memprof_close(recording);
    memprof_close(nullptr);
}
