/* Seeded structs: every proposal is a valid layout, pays, and keeps different writers apart. */
#include "mem/arrange.h"
#include "base/memory.h"

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "seed %u: %s\n", seed, #condition), exit(1)))

enum { SEEDS = 600, MOST_UNITS = 14, USES = 3, LINE = 64 };

static size_t make_struct(unsigned state, struct mp_struct_facts *facts, struct mp_unit *units)
{
    const size_t count = 1 + (size_t)rand_r(&state) % MOST_UNITS;
    const bool threaded = rand_r(&state) % 2;
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t alignment = UINT64_C(1) << rand_r(&state) % 4,
                       size = alignment * (rand_r(&state) % 4 ? 1 : 1 + rand_r(&state) % 20),
                       uses = (uint64_t)(rand_r(&state) % 2 ? rand_r(&state) % (1 << USES) : 0);
        units[i] =
            (struct mp_unit){(end + alignment - 1) & -alignment, size, alignment, .uses = uses};
        units[i].readers = uses ? 1 : 0;
        units[i].writers = uses ? (uint64_t)rand_r(&state) % (threaded ? 8 : 2) : 0;
        end = units[i].offset + size;
    }
    *facts = (struct mp_struct_facts){
        (end + 7) / 8 * 8, LINE, 0, LINE, rand_r(&state) % 2, threaded && rand_r(&state) % 2};
    return count;
}

static void check_pair(unsigned seed, const struct mp_unit *a, const struct mp_unit *b)
{
    if (a->cold != b->cold || a->new_offset > b->new_offset)
        return;
    CHECK(a->new_offset + a->size <= b->new_offset);
    if (a->writers && b->writers && !(a->writers & b->writers))
        CHECK((a->new_offset + a->size - 1) / LINE < b->new_offset / LINE);
}

int main(void)
{
    size_t kinds[MP_SPLIT + 1] = {0};
    unsigned seed = 0;
    for (; seed < SEEDS; seed++) {
        struct mp_struct_facts facts;
        struct mp_unit units[MOST_UNITS];
        struct mp_use uses[USES] = {{0.7}, {0.2}, {0.1}};
        const size_t count = make_struct(seed, &facts, units);
        const struct mp_proposal proposal = mp_arrange(&facts, units, count, uses, USES);
        kinds[proposal.kind]++;
        if (proposal.kind == MP_KEEP_LAYOUT)
            continue;
        CHECK(proposal.separates || proposal.lines_after <= proposal.lines_before);
        for (size_t i = 0; i < count; i++) {
            CHECK(units[i].new_offset % units[i].alignment == 0);
            CHECK(units[i].new_offset + units[i].size <=
                  (units[i].cold ? proposal.cold_size : proposal.size));
            for (size_t k = 0; k < count; k++)
                if (k != i)
                    check_pair(seed, &units[i], &units[k]);
        }
    }
    for (size_t i = 0; i < MP_COUNT(kinds); i++)
        CHECK(kinds[i] > SEEDS / 20);
}
