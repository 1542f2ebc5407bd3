/* The diagnosis of `memprof doctor` as text. */
#include "output/text/writers.h"

#include "output/text/paragraph.h"

void mp_diagnosis_text(FILE *out, const struct mp_diagnosis *diagnosis)
{
    enum { COLUMN = 24 };
    mp_vec_each (check, &diagnosis->checks) {
        fprintf(out, "%-15s%-9s", check->name, mp_health_name(check->health));
        mp_continue_paragraph(out, COLUMN, check->detail);
        if (check->remedy)
            mp_paragraph(out, COLUMN, "Remedy: %s", check->remedy);
    }
    fputc('\n', out);
    if (diagnosis->engine)
        fprintf(out, "memprof record will use the engine %s.\n", diagnosis->engine);
    mp_paragraph(out, 0, "Self-test: %s", diagnosis->outcome);
}
