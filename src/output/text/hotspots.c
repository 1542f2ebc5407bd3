#include "output/text/hotspots.h"

#include "output/hotspot_words.h"
#include "output/names.h"
#include "output/remedies.h"
#include "output/shorten.h"
#include "output/text/line.h"
#include "output/text/paragraph.h"

enum { INDENT = 4, GAP = 3 };

/* Goes on in the same line if there is room. Gives the new column. */
static size_t add_name(FILE *out, size_t column, const char *name)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const char *text = mp_shorten(&arena, mp_clean(&arena, name), mp_page_width() - INDENT);
    const bool fits = column + GAP + mp_width(text) <= mp_page_width();
    fprintf(out, "%s%*s%s", fits ? "" : "\n", fits ? GAP : INDENT, "", text);
    return (fits ? column + GAP : INDENT) + mp_width(text);
}

static void print_hotspot(FILE *out, const struct mp_summary *summary,
                          const struct mp_hotspot *hotspot, size_t rank)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const int used =
        fprintf(out, "\n#%-2zu SLOW MEMORY  %s", rank, mp_hotspot_cost(summary, hotspot, &arena));
    add_name(out, add_name(out, (size_t)MP_MAX(used, 1) - 1, mp_hotspot_data(hotspot)),
             mp_hotspot_code(hotspot, &arena));
    fputc('\n', out);
    mp_paragraph(out, INDENT, "%s", mp_hotspot_description(hotspot, &arena));
    mp_paragraph(out, INDENT, "~Likely cause: %s", mp_cause_text(hotspot, &arena));
    for (size_t i = 0; i < hotspot->why.remedy_count; i++)
        mp_paragraph(out, INDENT, "%s: %s", i ? "Or" : "Fix",
                     mp_remedy_text(hotspot, hotspot->why.remedies[i], &arena));
    if (hotspot->accepted)
        mp_paragraph(out, INDENT, "A suppression accepts this hotspot.");
}

void mp_hotspots_print(FILE *out, const struct mp_hotspots *hotspots)
{
    for (size_t i = 0; i < hotspots->list.count; i++)
        print_hotspot(out, &hotspots->summary, &hotspots->list.at[i], i + 1);
}
