/* Sorts the keys on standard input, and prints each with the place that it had. */
#include "base/radix_sort.h"

#include "base/vec.h"

#include <stdio.h>

struct item {
    uint32_t key, place;
};

int main(void)
{
    MP_VEC(struct item) items = {0};
    for (char line[32]; fgets(line, sizeof(line), stdin);) {
        struct item item = {(uint32_t)strtoul(line, NULL, 10), (uint32_t)items.count};
        mp_vec_push(&items, item);
    }
    MP_AUTOFREE uint64_t *entries = mp_zalloc(items.count + 1, sizeof(*entries));
    for (size_t i = 0; i < items.count; i++)
        entries[i] = mp_sort_entry(items.at[i].key, i);
    mp_radix_sort(&entries, items.count);
    mp_reorder(items.at, sizeof(*items.at), entries, items.count);
    for (size_t i = 0; i < items.count; i++)
        printf("%u %u\n", items.at[i].key, items.at[i].place);
    mp_vec_deinit(&items);
}
