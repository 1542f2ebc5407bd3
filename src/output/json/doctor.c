/* The diagnosis of `memprof doctor` as JSON. */
#include "output/json/writers.h"

#include "output/json/document.h"
#include "output/json/encoder.h"

void mp_diagnosis_json(FILE *out, const struct mp_diagnosis *diagnosis)
{
    struct mp_json json = mp_json_open_document(out);
    mp_json_text(&json, "engine", diagnosis->engine);
    mp_json_open(&json, "checks", '[');
    mp_vec_each (check, &diagnosis->checks) {
        mp_json_open(&json, NULL, '{');
        mp_json_text(&json, "name", check->name);
        mp_json_text(&json, "status", mp_health_name(check->health));
        mp_json_text(&json, "detail", check->detail);
        mp_json_text(&json, "remedy", check->remedy);
        mp_json_close(&json, '}');
    }
    mp_json_close(&json, ']');
    mp_json_open(&json, "self_test", '{');
    mp_json_bool(&json, "ran", diagnosis->tested);
    mp_json_bool(&json, "found", diagnosis->found);
    mp_json_text(&json, "detail", diagnosis->outcome);
    mp_json_close(&json, '}');
    mp_json_close(&json, '}');
}
