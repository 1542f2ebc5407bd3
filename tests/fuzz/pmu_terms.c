/* A PMU's files in sysfs: the first line is the format of its one term, the rest is an event. */
#include "fuzz.h"
#include "record/engines/pmu.h"

#include <sys/stat.h>

static void put_file(const char *directory, const char *folder, const char *text)
{
    MP_AUTOFREE char *parent = mp_format("%s/%s", directory, folder);
    MP_AUTOFREE char *path = mp_format("%s/event", parent);
    mkdir(directory, 0700);
    mkdir(parent, 0700);
    unlink(path); /* truncating it would wait for the disk */
    FILE *file = fopen(path, "we");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct mp_pmu pmu = {"cpu", "build/fuzz/pmu"};
    MP_AUTOFREE char *text = fuzz_text(data, size);
    char *terms = text;
    put_file(pmu.directory, "format", strsep(&terms, "\n"));
    put_file(pmu.directory, "events", terms ? terms : "");
    struct perf_event_attr attr = {0};
    free(mp_pmu_set_event(&pmu, "event", &attr));
    attr.config = attr.config1 = attr.config2 = 0;
    REQUIRE(memcmp(&attr, &(struct perf_event_attr){0}, sizeof(attr)) == 0);
    return 0;
}
