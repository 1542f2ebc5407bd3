#include "output/text/parallel_print.h"

#include "base/memory.h"

#include <pthread.h>

struct share {
    mp_print_items *print;
    const void *context;
    size_t first, end;
    FILE *memory;
};

static void *print_share(void *argument)
{
    struct share *share = argument;
    rewind(share->memory);
    share->print(share->memory, share->context, share->first, share->end);
    return NULL;
}

void mp_print_in_parallel(FILE *out, mp_print_items *print, const void *context, size_t count,
                          size_t stride)
{
    MP_AUTOFREE char *text = NULL;
    size_t size;
    struct share share = {print, context, .memory = mp_open_text(&text, &size)};
    for (size_t first = 0; first < count && !ferror(out); first = share.end) {
        /* The other thread takes more, since this one also writes the result. */
        share.first = MP_MIN(first + stride, count);
        share.end = MP_MIN(share.first + stride + stride / 4, count);
        pthread_t thread;
        bool helped = share.first < count && !pthread_create(&thread, NULL, print_share, &share);
        print(out, context, first, helped ? share.first : share.end);
        if (!helped)
            continue;
        pthread_join(thread, NULL);
        if (fflush(share.memory) != 0)
            mp_out_of_memory();
        fwrite(text, 1, size, out);
    }
    fclose(share.memory);
}
