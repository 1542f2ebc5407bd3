/* A sample's payload, then the text that describes its tracepoint. */
#include "perfdata/tracepoint.h"
#include "fuzz.h"

enum { PAYLOAD_SIZE = 64, ID = 7 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    MP_AUTOVEC mp_bytes text = {0};
    struct mp_perf_file file = {.inputs = {&(struct mp_input){data, size}, 1}};
    struct mp_trace_format format = mp_trace_format_find(&file, ID, &arena);
    mp_trace_describe(&format, mp_cursor(data, MP_MIN(size, PAYLOAD_SIZE), size % 2), &text);
    REQUIRE(text.count >= format.count);
    return 0;
}
