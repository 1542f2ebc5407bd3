#include "output/formats.h"
#include "output/summary.h"
#include "output/text.h"

#include <inttypes.h>

void mp_annotation_text(FILE *out, const struct mp_profile *profile,
                        const struct mp_annotation *annotation)
{
    mp_summary_text(out, profile);
    fputc('\n', out);
    mp_paragraph(out, 0, "%s in %s: %s of %s, %s sample%s", annotation->function,
                 annotation->binary, mp_percent(annotation->share).text, mp_measure_phrase(profile),
                 mp_count(annotation->samples).text, mp_plural(annotation->samples));
    fprintf(out, "\n%6s %8s %8s  %-36s %s\n", "share", "samples", "address", "instruction",
            "level, data");
    mp_vec_each (line, &annotation->instructions) {
        MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
        if (line->srcline) {
            const char *source =
                mp_arena_format(&arena, "%s  %s", line->srcline, line->source ? line->source : "");
            fprintf(out, "%16s%s\n", "",
                    mp_shorten(&arena, mp_clean(&arena, source), MP_PAGE_WIDTH - 16));
        }
        fprintf(out, "%6s %8s %8" PRIx64 "  %-*s",
                line->samples ? mp_percent(line->share).text : "",
                line->samples ? mp_count(line->samples).text : "", line->address,
                line->data ? 36 : 0, line->instruction);
        if (line->data)
            fprintf(out, " %s, %s", line->level,
                    mp_shorten(&arena, mp_clean(&arena, line->data), 48));
        if (line->latency)
            fprintf(out, ", %" PRIu64 " cycles", line->latency / line->samples);
        fputc('\n', out);
    }
}

void mp_annotation_json(FILE *out, const struct mp_profile *profile,
                        const struct mp_annotation *annotation)
{
    struct mp_json json = mp_summary_json(out, profile);
    const char *srcline = NULL, *source = NULL;
    mp_json_text(&json, "symbol", annotation->function);
    mp_json_text(&json, "dso", annotation->binary);
    mp_json_real(&json, "share", annotation->share);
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
        mp_json_real_if(&json, "mean_latency", line->latency,
                        (double)line->latency / (double)MP_MAX(line->samples, 1));
        mp_json_text(&json, "mem", line->level);
        mp_json_text(&json, "data", line->data);
        mp_json_close(&json, '}');
    }
    mp_json_close(&json, ']');
    mp_json_close(&json, '}');
}
