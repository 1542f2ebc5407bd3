#include "record/probe/watched_words.h"

/* Adds a word, unless the list has it already or is full. */
static void watch_word(struct mp_watch_list *list, uint64_t address, bool writes_only)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->words[i].address == address)
            return;
    if (list->count < MP_BREAKPOINT_SLOTS) {
        list->words[list->count].address = address;
        list->words[list->count++].writes_only = writes_only;
    }
}

/*
 * One thread gets:
 * - The words that it was seen to use. Hits there show that it is still using the line.
 * - The word that its rival used last. Hits there show that they share data, not just the line.
 * - The word that was written last. Loads are hit so much more often that it would be forgotten.
 * - Some other words, different ones in each probe. Hits there reveal accesses that no sample saw.
 * Where the other thread only reads, only writes can contend with it, so only those are watched.
 */
static void choose_words(const struct mp_line_history *line, uint64_t base, uint64_t line_size,
                         struct mp_watch_list *list)
{
    const struct mp_line_thread *latest = &line->threads[line->latest];
    const struct mp_line_thread *own = mp_line_find_thread(line, list->life);
    const struct mp_line_thread *rival = mp_line_rival(line, own);
    /* Frequent loads would use up the hits before a rare store, so every other probe skips them. */
    bool skip_loads = own && own->writes && line->probes % 2;
    for (size_t i = 0; own && i < own->word_count; i++)
        watch_word(list, base + 8 * (uint64_t)own->words[i], skip_loads && i == 0);
    watch_word(list, base + 8 * (uint64_t)rival->words[0], !rival->writes);
    if (line->written)
        watch_word(list, base + 8 * (uint64_t)line->written_word, true);

    size_t wanted = list->count + 1;
    if (!own)
        wanted = MP_BREAKPOINT_SLOTS;
    else if (own == latest && !line->positive_probes)
        wanted = list->count;
    uint64_t words = line_size / 8;
    uint64_t first = latest->words[0] + 1 + (uint64_t)line->probes * (MP_BREAKPOINT_SLOTS - 1);
    for (uint64_t i = 0; i < words && list->count < MP_MIN(wanted, MP_BREAKPOINT_SLOTS); i++)
        watch_word(list, base + 8 * ((first + i) % words), !latest->writes);
}

/* One word shows that the thread is on the line, and the others look for a store anywhere in it. */
static void choose_search(const struct mp_line_history *line, uint64_t base, uint64_t line_size,
                          struct mp_watch_list *list)
{
    const struct mp_line_thread *own = mp_line_find_thread(line, list->life);
    if (own)
        watch_word(list, base + 8 * (uint64_t)own->words[0], false);
    const uint64_t words = line_size / 8,
                   first = (uint64_t)line->searches * (MP_BREAKPOINT_SLOTS - 1);
    for (uint64_t i = 0; i < words; i++)
        watch_word(list, base + 8 * ((first + i) % words), true);
}

void mp_choose_watched_words(const struct mp_line_history *line, uint64_t base, uint64_t line_size,
                             struct mp_watch_list *list)
{
    if (mp_line_may_hide_writer(line))
        choose_search(line, base, line_size, list);
    else
        choose_words(line, base, line_size, list);
}
