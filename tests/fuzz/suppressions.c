/* One text, read as a suppression file and used as a finding's names. */
#include "analysis/gate.h"
#include "fuzz.h"

#include <ctype.h>

static bool accepts(const void *rules, size_t size, struct mp_finding finding)
{
    MP_AUTO(fuzz_file_destroy) struct fuzz_file file = fuzz_file_create(rules, size);
    MP_AUTO(mp_gate_deinit) struct mp_gate gate = {0};

    MP_AUTOFREE struct mp_error *error = mp_gate_read_suppressions(&gate, file.path);
    const struct mp_recording empty = {.header = &(struct mp_header){0}};
    if (!error)
        mp_gate_judge(
            &gate, &(struct mp_contention){.summary.recording = &empty, .findings = {&finding, 1}});
    return finding.accepted;
}

static bool is_word(const char *name)
{
    for (; *name; name++)
        if (!isgraph((unsigned char)*name) || *name == '#')
            return false;
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    MP_AUTO(mp_gate_deinit) struct mp_gate gate = {0};
    MP_AUTOFREE char *name = fuzz_text(data, MP_MIN(size, 64));
    struct mp_access access = {.data = name,
                               .global = true,
                               .type = "struct net_stats[4]",
                               .symbol = "a::b<int>",
                               .srcline = "queue.c:3",
                               .dso = "libq.so.1"};
    struct mp_finding finding = {.accesses = &access, .access_count = 1};
    accepts(data, size, finding);
    /* What the gate suggests for a finding must accept it. */
    const char *rule = mp_gate_suggest(&gate, &finding);
    REQUIRE(!is_word(name) || accepts(rule, strlen(rule), finding));
    return 0;
}
