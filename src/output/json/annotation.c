/* A function's instructions and their samples as JSON. */
#include "output/json/writers.h"

#include "output/json/encoder.h"
#include "output/json/summary.h"

void mp_annotation_json(FILE *out, const struct mp_annotation *annotation)
{
    const struct mp_summary *summary = &annotation->summary;
    struct mp_json json = mp_summary_json(out, summary);
    const char *srcline = NULL, *source = NULL;
    mp_json_text(&json, "symbol", annotation->function);
    mp_json_text(&json, "dso", annotation->binary);
    mp_json_real(&json, "share", annotation->share);
    mp_json_real(&json, "store_share", annotation->store_share);
    mp_json_number(&json, "samples", annotation->samples);
    mp_json_open(&json, "instructions", '[');
    mp_vec_each (line, &annotation->instructions) {
        source = line->srcline ? line->source : source;
        srcline = line->srcline ? line->srcline : srcline;
        mp_json_open(&json, NULL, '{');
        mp_json_hex(&json, "address", line->address);
        mp_json_text(&json, "instruction", line->instruction);
        mp_json_text(&json, "srcline", srcline);
        mp_json_text(&json, "source", source);
        mp_json_number(&json, "samples", line->samples);
        mp_json_real(&json, "share", line->share);
        mp_json_real(&json, "store_share", line->store_share);
        mp_json_bool(&json, "jumped_to", line->jumped_to);
        mp_json_real_if(&json, "mean_latency", line->timed,
                        (double)line->latency / (double)MP_MAX(line->timed, 1));
        mp_json_text(&json, "mem", line->level);
        mp_json_text(&json, "data", line->data);
        mp_json_close(&json, '}');
    }
    mp_json_close(&json, ']');
    mp_json_close(&json, '}');
}
