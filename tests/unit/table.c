/*
 * Runs the commands on standard input: "+ KEY VALUE" sets, "- KEY" removes, "? KEY" prints the
 * value or 0, and "t MOST" trims with the values as worths and prints the count.
 */
#include "base/table.h"

#include <inttypes.h>

struct entry {
    uint64_t key, value;
};

static uint64_t worth(const void *entry, void *context)
{
    (void)context;
    return ((const struct entry *)entry)->value;
}

int main(void)
{
    MP_AUTO(mp_table_deinit) struct mp_table table = MP_TABLE(struct entry, 1);
    size_t limit = 0;
    for (char line[64], *rest; fgets(line, sizeof(line), stdin);) {
        const uint64_t key = strtoull(line + 1, &rest, 10);
        struct entry *entry = mp_table_find_word(&table, key);
        if (line[0] == '+') {
            ((struct entry *)mp_table_get(&table, &key))->value = strtoull(rest, NULL, 10);
        } else if (line[0] == '-') {
            mp_table_remove(&table, entry);
        } else if (line[0] == '?') {
            printf("%" PRIu64 "\n", entry ? entry->value : 0);
        } else {
            mp_table_trim(&table, &limit, key, worth, NULL);
            printf("%zu\n", table.count);
        }
    }
}
