#include "output/text/parallel_print.h"

#include "base/memory.h"

#include <pthread.h>

struct chunk {
    mp_print_items *print;
    const void *context;
    size_t first, end;
    FILE *memory;
};

static void *print_chunk(void *argument)
{
    struct chunk *chunk = argument;
    rewind(chunk->memory);
    chunk->print(chunk->memory, chunk->context, chunk->first, chunk->end);
    return NULL;
}

void mp_print_in_parallel(FILE *out, mp_print_items *print, const void *context, size_t count,
                          size_t stride)
{
    MP_AUTOFREE char *text = NULL;
    size_t size;
    struct chunk chunk = {print, context, .memory = mp_open_text(&text, &size)};
    for (size_t first = 0; first < count && !ferror(out); first = chunk.end) {
        /*
         * The second thread prints to memory. It takes more items, because this thread also has to
         * copy that text to `out`.
         */
        chunk.first = MP_MIN(first + stride, count);
        chunk.end = MP_MIN(chunk.first + stride + stride / 4, count);
        pthread_t thread;
        bool started = chunk.first < count && !pthread_create(&thread, NULL, print_chunk, &chunk);
        print(out, context, first, started ? chunk.first : chunk.end);
        if (!started)
            continue;
        pthread_join(thread, NULL);
        if (fflush(chunk.memory) != 0)
            mp_out_of_memory();
        fwrite(text, 1, size, out);
    }
    fclose(chunk.memory);
}
