/* A function's instructions as text, each with its samples and the data that it accessed. */
#include "output/text/writers.h"

#include "output/names.h"
#include "output/numbers.h"
#include "output/shorten.h"
#include "output/text/line.h"
#include "output/text/paragraph.h"
#include "output/text/summary.h"
#include "output/wording.h"

#include <inttypes.h>

enum { INSTRUCTION_WIDTH = 32 };

/* Which columns the listing has, and how wide they are. */
struct layout {
    bool stores, cycles;
    int address_width;
    int margin; /* the total width of the figures to the left of the address */
};

static void print_figures(FILE *out, const struct layout *layout, const char *share,
                          const char *stores, const char *samples, const char *cycles)
{
    fprintf(out, "%6s ", share);
    if (layout->stores)
        fprintf(out, "%6s ", stores);
    fprintf(out, "%8s ", samples);
    if (layout->cycles)
        fprintf(out, "%6s ", cycles);
}

static void print_instruction(FILE *out, const struct layout *layout,
                              const struct mp_annotated *line)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    if (line->srcline) {
        const char *source =
            mp_arena_format(&arena, "%s%s%s", line->srcline, line->source ? "  " : "",
                            line->source ? line->source : "");
        fprintf(out, "%*s%s\n", layout->margin, "",
                mp_cut(&arena, mp_clean(&arena, source), mp_page_width() - (size_t)layout->margin));
    }
    print_figures(out, layout, line->share > 0 ? mp_percent(line->share).text : "",
                  line->store_share > 0 ? mp_percent(line->store_share).text : "",
                  line->samples ? mp_count(line->samples).text : "",
                  line->timed ? mp_count(line->latency / line->timed).text : "");
    size_t indent = (size_t)(layout->margin + layout->address_width) + 3,
           room = mp_page_width() - indent;
    const char *text = mp_shorten(&arena, mp_clean(&arena, line->instruction), room);
    fprintf(out, "%c%*" PRIx64 "  %s", line->jumped_to ? '>' : ' ', layout->address_width,
            line->address, text);
    if (line->data) {
        const char *note =
            mp_clean(&arena, mp_arena_format(&arena, "%s, %s", line->level, line->data));
        size_t used = mp_width(text), start = MP_MAX(used, INSTRUCTION_WIDTH) + 1;
        if (start + mp_width(note) <= room)
            fprintf(out, "%*s%s", (int)(start - used), "", note);
        else
            fprintf(out, "\n%*s%s", (int)indent + 2, "", mp_shorten(&arena, note, room - 2));
    }
    fputc('\n', out);
}

void mp_annotation_text(FILE *out, const struct mp_annotation *annotation)
{
    const struct mp_summary *summary = &annotation->summary;
    struct layout layout = {.stores = annotation->store_share > 0, .address_width = 7};
    mp_vec_each (line, &annotation->instructions) {
        layout.cycles |= line->timed != 0;
        layout.address_width =
            MP_MAX(layout.address_width, snprintf(NULL, 0, "%" PRIx64, line->address));
    }
    layout.margin = 16 + 7 * (layout.stores + layout.cycles);
    mp_summary_text(out, summary);
    fputc('\n', out);
    mp_paragraph(out, 0, "%s in %s: %s of %s%s%s%s, %s sample%s", annotation->function,
                 annotation->binary, mp_percent(annotation->share).text, mp_measure_phrase(summary),
                 layout.stores ? " in loads and " : "",
                 layout.stores ? mp_percent(annotation->store_share).text : "",
                 layout.stores ? " of stores" : "", mp_count(annotation->samples).text,
                 mp_plural(annotation->samples));
    fputc('\n', out);
    print_figures(out, &layout, layout.stores ? "loads" : "share", "stores", "samples", "cycles");
    fprintf(out, " %*s  %-*s level, data\n", layout.address_width, "address", INSTRUCTION_WIDTH,
            "instruction");
    mp_vec_each (line, &annotation->instructions)
        print_instruction(out, &layout, line);
}
