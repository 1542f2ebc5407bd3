/* The start that all JSON documents share. */
#pragma once

#include "output/json/encoder.h"

#include <stdio.h>

/* Opens the outermost object, and writes "schema". The caller closes the object. */
struct mp_json mp_json_open_document(FILE *out);
