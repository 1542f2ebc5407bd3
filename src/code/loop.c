#include "code/loop.h"

#include "base/table.h"
#include "code/slice.h"

/* A search gives up after this many instructions. */
enum { MAX_VISITS = 2048, PROLOGUE = 6 };

typedef MP_VEC(struct mp_insn) insn_list;

struct visit {
    uint64_t address;
    size_t from; /* the index of the visit before, plus one */
};

static void visit(struct mp_table *visits, uint64_t address, size_t from)
{
    if (!mp_table_find(visits, &address))
        ((struct visit *)mp_table_insert(visits, &address))->from = from;
}

/* Gives how many there are. */
static size_t successors(const struct mp_insn *insn, uint64_t next[2])
{
    size_t count = 0;
    if (insn->flow == MP_FLOW_NEXT || insn->flow == MP_FLOW_BRANCH || insn->flow == MP_FLOW_CALL)
        next[count++] = insn->address + insn->length;
    if (insn->flow == MP_FLOW_BRANCH || insn->flow == MP_FLOW_JUMP)
        next[count++] = insn->target;
    return count;
}

/* The shortest way from one of `starts` to `goal`, with both ends. It is empty if there is none. */
static void find_way(const struct mp_routine *routine, const uint64_t *starts, size_t count,
                     uint64_t goal, insn_list *way)
{
    MP_AUTO(mp_table_deinit) struct mp_table visits = MP_TABLE(struct visit, 1);
    for (size_t i = 0; i < count; i++)
        visit(&visits, starts[i], 0);
    size_t found = 0;
    for (size_t i = 0; i < MP_MIN(visits.count, MAX_VISITS) && !found; i++) {
        const uint64_t address = ((struct visit *)mp_table_at(&visits, i))->address;
        struct mp_insn insn;
        uint64_t next[2];
        found = address == goal ? i + 1 : 0;
        for (size_t k = mp_routine_at(routine, address, &insn) ? successors(&insn, next) : 0; k;)
            visit(&visits, next[--k], i + 1);
    }
    for (size_t at = found; at; at = ((struct visit *)mp_table_at(&visits, at - 1))->from)
        mp_vec_extend(way, 1);
    for (size_t at = found, i = way->count; at;) {
        const struct visit *step = mp_table_at(&visits, at - 1);
        mp_routine_at(routine, step->address, &way->at[--i]);
        at = step->from;
    }
}

/* The frame pointer is an ordinary register, unless the prologue sets it from the stack pointer. */
static uint32_t frame_regs_of(const struct mp_routine *routine)
{
    const struct mp_arch *arch = routine->arch;
    uint32_t regs = mp_reg_bit(arch->stack_pointer);
    struct mp_insn insn;
    uint64_t address = routine->start;
    for (int i = 0; i < PROLOGUE && mp_routine_at(routine, address, &insn); i++) {
        if (insn.effect.reg == arch->frame_pointer && !insn.effect.loads &&
            mp_sum_regs(&insn.effect.sum) == mp_reg_bit(arch->stack_pointer))
            regs |= mp_reg_bit(arch->frame_pointer);
        address += insn.length;
    }
    return regs;
}

bool mp_routine_prefetches(const struct mp_routine *routine)
{
    struct mp_insn insn;
    mp_vec_each (boundary, &routine->boundaries)
        if (mp_routine_at(routine, routine->start + boundary->offset, &insn) && insn.prefetches)
            return true;
    return false;
}

bool mp_routine_calls(const struct mp_routine *routine, uint64_t function)
{
    struct mp_insn insn;
    mp_vec_each (boundary, &routine->boundaries)
        if (mp_routine_at(routine, routine->start + boundary->offset, &insn) &&
            insn.flow == MP_FLOW_CALL && insn.target == function)
            return true;
    return false;
}

static bool is_on(const insn_list *lap, uint64_t address)
{
    mp_vec_each (insn, lap)
        if (insn->address == address)
            return true;
    return false;
}

/* Whether a branch leads back to an earlier instruction, in a loop that leaves out the access. */
static bool closes_inner_loop(const struct mp_routine *routine, const struct mp_edge *edge,
                              uint64_t access)
{
    MP_AUTOVEC insn_list way = {0};
    if (edge->source < edge->target)
        return false;
    find_way(routine, &(uint64_t){routine->start + edge->target}, 1, routine->start + edge->source,
             &way);
    return way.count && !is_on(&way, access);
}

static void find_latches(const struct mp_routine *routine, uint64_t access, const insn_list *lap,
                         struct mp_loop *loop)
{
    enum { MAX_TRIED = 16 };
    uint64_t end = 0;
    mp_vec_each (insn, lap) {
        loop->start = MP_MIN(loop->start, insn->address);
        end = MP_MAX(end, insn->address);
        loop->laps.calls |= insn->flow == MP_FLOW_CALL;
    }
    size_t latches = 0, tried = 0;
    loop->latches[latches++] = end;
    /* The edges are in the order of their targets, so the innermost comes last. */
    for (size_t i = routine->edges.count; i-- > 0;) {
        const struct mp_edge *edge = &routine->edges.at[i];
        const uint64_t target = routine->start + edge->target,
                       source = routine->start + edge->source;
        if (target <= loop->start && source > loop->latches[latches - 1] && latches < MP_LATCHES)
            loop->latches[latches++] = source;
        else if (target >= loop->start && source <= end && source >= target && !loop->laps.nests &&
                 tried++ < MAX_TRIED)
            loop->laps.nests = closes_inner_loop(routine, edge, access);
    }
}

bool mp_loop_around(const struct mp_routine *routine, uint64_t address, struct mp_loop *loop)
{
    struct mp_insn access;
    if (!mp_routine_at(routine, address, &access))
        return false;
    *loop = (struct mp_loop){.start = address};
    MP_AUTOVEC insn_list way = {0};
    uint64_t next[2];
    find_way(routine, next, successors(&access, next), address, &way);
    loop->laps.length = (uint32_t)way.count;
    if (way.count) {
        find_latches(routine, address, &way, loop);
    } else {
        loop->start = routine->start;
        find_way(routine, &routine->start, 1, address, &way);
    }
    if (!way.count || !mp_insn_data(&access))
        return true;
    const struct mp_trail trail = {routine->arch, way.at, way.count, loop->laps.length,
                                   frame_regs_of(routine)};
    mp_slice_address(&trail, &loop->laps);
    loop->piece_count = mp_fixed_neighbours(&trail, loop->pieces, MP_LAP_PIECES);
    return true;
}
