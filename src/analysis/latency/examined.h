/* What is known of one stream once it has been examined. */
#pragma once

#include "analysis/latency/element.h"
#include "mem/cause.h"

/* Texts belong to the resolver, and are NULL if unknown. */
struct mp_examined {
    struct mp_stream_facts facts;
    const struct mp_stream_site *site; /* the instruction that stands for the stream */
    const struct mp_kept_sample *sample;
    struct mp_data_name data; /* of that sample */
    struct mp_element element;
    struct mp_loop loop;
    mp_texts members; /* that it uses, if the element is known */
    size_t walks;
};
