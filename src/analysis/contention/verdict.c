/* From a weighed case to a finding: its verdict, and the names of its accesses. */
#include "analysis/contention/access_sources.h"
#include "analysis/contention/advice.h"
#include "analysis/contention/evidence.h"

#include "profile/site.h"

/* Advice is drawn from this many accesses at most. */
enum { MAX_ADVISED = 128 };

/* A hardware sample says neither how wide its access is, nor that a load went on to store. */
static void refine_use(struct mp_resolver *resolver, struct mp_use *use, uint64_t width)
{
    struct mp_insn insn;
    if (!use->exact_ip || !mp_site_decode(mp_site_at(&resolver->sites, use->site), &insn) ||
        insn.operand_count != 1)
        return;
    if (!use->size)
        use->size = (uint16_t)MP_MIN(insn.operands[0].size, width - use->offset);
    if (insn.operands[0].op == MP_OP_MODIFY)
        use->op = MP_OP_MODIFY;
}

static int weightiest_first(const void *left, const void *right)
{
    const struct mp_use *a = left, *b = right;
    uint64_t first = (uint64_t)a->samples + a->hits + a->transfers,
             second = (uint64_t)b->samples + b->hits + b->transfers;
    return first != second ? MP_COMPARE(second, first) : memcmp(a, b, MP_USE_KEY_SIZE);
}

static void absorb(struct mp_use *use, const struct mp_use *other)
{
    use->weight += other->weight;
    use->skid += other->skid;
    use->charged += other->charged;
    use->transfer_weight += other->transfer_weight;
    use->samples += other->samples;
    use->transfers += other->transfers;
    use->hitm += other->hitm;
    use->inferred += other->inferred;
    use->hits += other->hits;
    use->contrasts += other->contrasts;
}

/*
 * A block is unknown just after it is allocated, and once it is freed or its process gone. Such
 * samples join their twins, if the whole recording shows only one block at that address.
 */
static void adopt_blocks(struct mp_case *c)
{
    size_t count = MP_MIN(c->use_count, MP_MAX_LINE_ACCESSES);
    for (struct mp_use *use = c->uses; use < c->uses + count; use++) {
        struct mp_use *twin = NULL;
        uint32_t block = 0;
        bool several = false;
        for (struct mp_use *other = c->uses; !use->block && other < c->uses + count; other++) {
            if (!other->block || other->offset != use->offset)
                continue;
            several |= block && block != other->block && !c->candidate->pattern;
            block = other->block;
            twin = memcmp(use, other, offsetof(struct mp_use, block)) == 0 ? other : twin;
        }
        if (twin && !several) {
            absorb(twin, use);
            if (c->sources)
                mp_sources_move(c->sources, twin, use);
            use->samples = use->hits = use->transfers = 0;
        }
    }
}

/* Hand-overs are counted by the hardware where it can, else by the time lost, else by the hits. */
void mp_case_judge(const struct mp_evidence *evidence, struct mp_case *c)
{
    struct mp_resolver *resolver = evidence->resolver;
    const struct mp_candidate *candidate = c->candidate;
    struct mp_line_access touches[MP_MAX_LINE_ACCESSES];
    uint64_t transfers = 0;
    if (resolver->memory.blocks.count) {
        qsort(c->uses, c->use_count, sizeof(*c->uses), weightiest_first);
        adopt_blocks(c);
    }
    qsort(c->uses, c->use_count, sizeof(*c->uses), weightiest_first);
    while (c->use_count > 1 && !c->uses[c->use_count - 1].samples &&
           !c->uses[c->use_count - 1].hits)
        c->use_count--; /* absorbed, or on a path that may never have been taken */
    size_t count = MP_MIN(c->use_count, MP_MAX_LINE_ACCESSES);
    for (size_t i = 0; i < c->use_count; i++) {
        refine_use(resolver, &c->uses[i],
                   candidate->stride ? candidate->stride : evidence->line_size);
        transfers += c->uses[i].transfers;
    }
    for (size_t i = 0; i < count; i++) {
        struct mp_use *use = &c->uses[i];
        struct mp_site *site = mp_site_at(&resolver->sites, use->site);
        touches[i] = (struct mp_line_access){
            use->tid,
            use->offset,
            use->size,
            use->op,
            use->locked,
            mp_site_roles(site) & MP_FUNCTION_LOCK,
            site->in_c_library,
            use->samples,
            use->hits,
            use->contrasts,
            transfers ? use->transfers : (double)(use->weight + use->charged + use->hits)};
    }
    c->verdict = mp_sharing_judge(touches, count);
    if (!c->proven)
        c->verdict = MP_UNPROVEN;
    for (size_t i = 0; i < count && c->verdict != MP_UNPROVEN; i++)
        c->uses[i].verdict = (uint8_t)touches[i].verdict;
}

static struct mp_access describe_use(struct mp_resolver *resolver, const struct mp_use *use,
                                     double total)
{
    struct mp_site *site = mp_site_at(&resolver->sites, use->site),
                   *users = use->caller ? mp_site_at(&resolver->sites, use->caller - 1) : site;
    const struct mp_frame *frame = mp_site_frame(users, true);
    const char *function = frame && frame->function ? frame->function : mp_site_function(users);
    const char *own = mp_site_function(site);
    bool library = site->in_runtime_library ||
                   (use->caller && !mp_site_frame(site, true) && !mp_is_outline_atomic(own));
    return (struct mp_access){.pid = use->pid,
                              .tid = use->tid,
                              .threads = 1,
                              .site = use->caller ? use->caller - 1 : use->site,
                              .offset = use->offset,
                              .size = use->size,
                              .op = use->op,
                              .locked = use->locked,
                              .inferred = use->inferred * 2 > use->samples && !use->hits,
                              .verdict = use->verdict,
                              .lock_code =
                                  mp_site_roles(site) & (MP_FUNCTION_LOCK | MP_FUNCTION_SPIN_LOCK),
                              .address = use->address,
                              .ip = use->ip,
                              .samples = use->samples,
                              .hitm = use->hitm,
                              .hits = use->hits,
                              .share = (double)(use->weight - use->skid) / total,
                              .stalls = (double)(use->charged + use->skid) / total,
                              .comm = use->comm,
                              .symbol = library ? own : function,
                              .caller = library && use->caller ? function : NULL,
                              .srcline = mp_frame_text(&resolver->sites, frame),
                              .dso = mp_site_dso(&resolver->sites, site)};
}

static int by_offset(const void *left, const void *right)
{
    const struct mp_use *a = left, *b = right;
    if (a->offset != b->offset)
        return a->offset - b->offset;
    return a->tid != b->tid ? MP_COMPARE(a->tid, b->tid) : weightiest_first(a, b);
}

static enum mp_distance usual_distance(const struct mp_candidate *candidate)
{
    uint64_t total = 0;
    for (int i = 0; i < MP_DISTANCE_COUNT; i++)
        total += candidate->distances[i];
    int distance = MP_OTHER_SOCKET;
    while (distance && (uint64_t)candidate->distances[distance] * 10 <= total)
        distance--;
    return distance;
}

/* A lock's functions name it only at its first word. Its other words take that name. */
static void share_names(struct mp_finding *finding, struct mp_data_name *data, size_t count)
{
    for (size_t i = 0, named = SIZE_MAX; i < count; i++) {
        const struct mp_path *path = named == SIZE_MAX ? NULL : &data[named].path;
        const struct mp_part *last = path && path->count ? &path->parts[path->count - 1] : NULL;
        if (data[i].typed)
            named = i;
        else if (last && data[i].start == data[named].start &&
                 finding->accesses[i].address - data[named].typed_start - last->offset < last->size)
            data[i] = data[named];
    }
    for (size_t i = count; i-- > 1;)
        if (!data[i - 1].typed && data[i].typed && data[i - 1].start == data[i].start &&
            finding->accesses[i - 1].address == finding->accesses[i].address)
            data[i - 1] = data[i];
}

/* The accesses of a pattern stand for every element, not for the one that was sampled first. */
static const char *without_index(struct mp_resolver *resolver, const char *name)
{
    const char *open = name ? strchr(name, '[') : NULL, *close = open ? strchr(open, ']') : NULL;
    return close ? mp_resolver_text(resolver, "%.*s[*%s", (int)(open - name), name, close) : name;
}

static void set_names(struct mp_resolver *resolver, const struct mp_finding *finding,
                      struct mp_access *access, struct mp_data_name *data_name)
{
    access->data = finding->span ? without_index(resolver, data_name->name) : data_name->name;
    access->type =
        data_name->typed ? mp_type_name(&resolver->machine.search.strings, &data_name->type) : NULL;
    access->origin = data_name->origin;
    access->global =
        data_name->storage == MP_STORAGE_GLOBAL || data_name->storage == MP_STORAGE_THREAD_LOCAL;
}

static void name_accesses(const struct mp_evidence *evidence, const struct mp_case *c,
                          struct mp_finding *finding, struct mp_arena *arena)
{
    struct mp_resolver *resolver = evidence->resolver;
    size_t advised = MP_MIN(c->use_count, MAX_ADVISED);
    MP_AUTOFREE struct mp_data_name *data = mp_resize(NULL, advised + 1, sizeof(*data));
    for (size_t i = 0; i < c->use_count; i++) {
        const struct mp_use *use = &c->uses[i];
        struct mp_data_name *data_name = &data[MP_MIN(i, advised)];
        mp_data_name_find(resolver,
                          &(struct mp_data_access){
                              use->location, use->address, c->candidate->mapping, use->site,
                              use->caller, use->first_block, use->area, use->size, use->locked},
                          data_name);
        /* Processes may see shared memory at different addresses. The finding speaks in the first
         * one's. */
        uint64_t shift = finding->span ? 0 : finding->address + use->offset - use->address;
        finding->accesses[i].address += shift;
        data_name->start += data_name->size ? shift : 0;
        data_name->typed_start += shift;
        if (i >= advised)
            set_names(resolver, finding, &finding->accesses[i], data_name);
    }
    share_names(finding, data, advised);
    for (size_t i = 0; i < advised; i++)
        set_names(resolver, finding, &finding->accesses[i], &data[i]);
    mp_advise(resolver, evidence->line_size, finding, data, advised, arena);
}

struct mp_finding mp_case_describe(const struct mp_evidence *evidence, struct mp_case *c,
                                   double total, struct mp_arena *arena)
{
    struct mp_resolver *resolver = evidence->resolver;
    const struct mp_candidate *candidate = c->candidate;
    struct mp_finding finding = {
        .address = mp_location_address(&resolver->machine, candidate->location),
        .location = candidate->location,
        .pid = mp_granule_of(&resolver->machine, candidate->location)->pid,
        .node = candidate->node,
        .verdict = c->verdict,
        .distance = usual_distance(candidate),
        .span = candidate->span,
        .stride = candidate->stride,
        .access_count = c->use_count,
        .accesses = mp_arena_alloc(arena, c->use_count * sizeof(struct mp_access))};
    qsort(c->uses, c->use_count, sizeof(*c->uses), by_offset);
    for (size_t i = 0; i < c->use_count; i++) {
        finding.accesses[i] = describe_use(resolver, &c->uses[i], total);
        if (c->sources)
            mp_sources_describe(c->sources, &c->uses[i], &finding.accesses[i], arena);
        finding.sizes_unknown |= !c->uses[i].size;
    }
    mp_case_add_to(c, total, &finding);
    name_accesses(evidence, c, &finding, arena);
    return finding;
}

void mp_case_add_to(const struct mp_case *c, double total, struct mp_finding *finding)
{
    finding->lines++;
    finding->cost += c->cost / total;
    finding->share += (c->weight + c->charged) / total;
    finding->remote_hitm += c->candidate->remote_hitm;
    finding->peer += c->candidate->peer;
    finding->probes += c->candidate->probes;
    finding->confirmations += c->candidate->positive;
    for (const struct mp_use *use = c->uses; use < c->uses + c->use_count; use++) {
        finding->samples += use->samples;
        finding->hitm += use->hitm;
        finding->stalls += (double)(use->charged + use->skid) / total;
    }
}
