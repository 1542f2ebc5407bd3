/* Turns a stream's samples, walks and code into the facts that mem/cause.h judges. */
#pragma once

#include "analysis/latency/examined.h"

/* Fails if there is too little to go by. `out` needs mp_examined_deinit() even then. */
bool mp_examine(struct mp_resolver *resolver, const struct mp_streams *streams,
                const struct mp_stream *stream, struct mp_examined *out);
void mp_examined_deinit(struct mp_examined *examined);
