#include "output/json/document.h"

enum { SCHEMA = 1 };

struct mp_json mp_json_open_document(FILE *out)
{
    struct mp_json json = {out, .broken_depth = 2};
    mp_json_open(&json, NULL, '{');
    mp_json_number(&json, "schema", SCHEMA);
    return json;
}
