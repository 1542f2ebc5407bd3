#include "profile/profile.h"

#include "analysis/latency/levels.h"
#include "base/file.h"
#include "profile/site.h"
#include "profile/tracing.h"

enum { INTEL_LOADS_AUX = 0x8203 };

static uint32_t group_of(struct mp_profile *profile, const struct mp_event *event,
                         struct mp_table *known)
{
    struct mp_strings *strings = &profile->machine.search.strings;
    const char *name = event->name, *terms = strchr(name, '/');
    bool hybrid =
        mp_starts_with(name, "cpu_") && terms && event->attr.sample_type & PERF_SAMPLE_DATA_SRC;
    MP_AUTOFREE char *merged = hybrid ? mp_format("cpu%s", terms) : NULL;
    name = mp_intern(strings, merged ? merged : name);
    size_t index = mp_table_index(known, mp_table_get(known, MP_KEY((uintptr_t)name)));
    if (index == profile->groups.count)
        mp_vec_push(&profile->groups, name);
    return (uint32_t)index;
}

static void classify_events(struct mp_profile *profile)
{
    const struct mp_header *header = profile->header;
    struct mp_table known = MP_TABLE(uint64_t, 1);
    mp_vec_each (event, &header->events.list) {
        const struct perf_event_attr *attr = &event->attr;
        bool aux = attr->config == INTEL_LOADS_AUX && attr->sample_type & PERF_SAMPLE_DATA_SRC;
        bool faults = header->ours && attr->type == PERF_TYPE_SOFTWARE &&
                      attr->config == PERF_COUNT_SW_PAGE_FAULTS;
        bool error = event->decoded == MP_DECODED_ERROR;
        mp_vec_push(&profile->uses, {group_of(profile, event, &known), aux || error, faults});
        profile->sample_type |= attr->sample_type;
    }
    mp_table_deinit(&known);
    profile->measure = MP_MEASURE_PERIOD;
    if (header->engine && strcmp(header->engine, "soft") == 0)
        profile->measure = MP_MEASURE_TIME;
    else if (profile->sample_type & PERF_SAMPLE_DATA_SRC)
        profile->measure = MP_MEASURE_LATENCY;
}

struct mp_error *mp_profile_init(struct mp_profile *profile, const char *path,
                                 const struct mp_search *search, const struct mp_itrace *itrace)
{
    *profile = (struct mp_profile){.header = &profile->reader.header,
                                   .sites = MP_TABLE(struct mp_site, 2)};
    mp_machine_init(&profile->machine);
    mp_memory_map_init(&profile->memory);
    if (search)
        profile->machine.search = *search;
    for (size_t i = 0; i < MP_COUNT(profile->sources); i++)
        profile->sources[i].source = mp_source_classify(0);
    struct mp_itrace decoding = itrace ? *itrace : (struct mp_itrace){0};
    decoding.read_code = mp_tracing_read_code;
    decoding.context = &profile->machine;
    MP_TRY(mp_reader_init(&profile->reader, path, &decoding));
    profile->line_size = mp_topology_line_size(&profile->header->topology);
    profile->machine.search.release = profile->header->release;
    classify_events(profile);
    mp_tracing_check(profile);
    return NULL;
}

void mp_profile_deinit(struct mp_profile *profile)
{
    mp_table_deinit(&profile->sites);
    mp_levels_destroy(profile->levels);
    mp_memory_map_deinit(&profile->memory);
    mp_vec_deinit(&profile->uses);
    mp_vec_deinit(&profile->groups);
    mp_machine_deinit(&profile->machine);
    mp_reader_deinit(&profile->reader);
}

void mp_profile_begin(struct mp_profile *profile, struct mp_step *step)
{
    *step = (struct mp_step){0};
    profile->passes++;
    profile->counting = !profile->counted;
    profile->counted = true;
    if (profile->counting) {
        profile->totals = (struct mp_totals){0};
        profile->lost_records = profile->lost_samples = 0;
    }
    mp_reader_rewind(&profile->reader);
    mp_machine_rewind(&profile->machine);
    mp_table_deinit(&profile->memory.area_index);
    mp_vec_each (entry, &profile->header->build_ids)
        mp_machine_set_build_id(&profile->machine, entry->path, &entry->id);
}

static void count_sample(struct mp_totals *totals, const struct mp_step *step)
{
    const struct mp_sample *sample = step->sample;
    const struct mp_source *source = &step->source;
    if (!totals->samples++) {
        totals->first_time = sample->time;
        totals->first_cpu = sample->cpu;
        totals->on_one_cpu = sample->cpu != MP_NO_CPU;
    }
    totals->on_one_cpu &= sample->cpu == totals->first_cpu;
    totals->last_time = sample->time;
    totals->weight += step->weight;
    totals->loads += (source->op & MP_OP_LOAD) != 0;
    totals->levels[source->level] += (source->op & MP_OP_LOAD) != 0;
    totals->stores += source->op == MP_OP_STORE;
    totals->modifies += source->op == MP_OP_MODIFY;
    totals->locked += source->locked;
    totals->local_hitm += source->transfer == MP_TRANSFER_HITM && !source->remote;
    totals->remote_hitm += source->transfer == MP_TRANSFER_HITM && source->remote;
    totals->peer += source->transfer == MP_TRANSFER_PEER;
    totals->resolutions[sample->extra.resolution]++;
    totals->addressed += sample->addr != 0;
    totals->inferred += sample->extra.flags & MP_ACCESS_INFERRED;
}

static void count_other(struct mp_profile *profile, const struct mp_record *record)
{
    struct mp_cursor body = record->body;
    switch (record->kind) {
    case MP_RECORD_LOST: profile->lost_records += record->count; break;
    case MP_RECORD_LOST_SAMPLES: profile->lost_samples += record->count; break;
    case MP_RECORD_THROTTLE: profile->totals.throttles++; break;
    case MP_RECORD_DAMAGED:
        profile->totals.damaged++;
        mp_reader_warn(&profile->reader, "some records are malformed, and were left out.");
        break;
    case MP_RECORD_NOTE:
        profile->totals.probes += record->note == MP_NOTE_PROBE;
        if (record->note == MP_NOTE_TRACE_LOSSES)
            mp_note_take_words(&body, &profile->totals.trace, sizeof(profile->totals.trace));
        if (record->note == MP_NOTE_RUN)
            mp_note_take_words(&body, &profile->run, sizeof(profile->run));
        break;
    default: break;
    }
    /* perf repeats the count of lost records in the second form when it finishes. */
    profile->totals.lost = MP_MAX(profile->lost_records, profile->lost_samples);
}

/*
 * The recorder cannot ask about a block that is freed, or whose process has ended. But a block that
 * has a mapping to itself is the same for as long as the kernel reports no new mapping there.
 */
static void carry_block(struct mp_profile *profile, struct mp_step *step)
{
    enum { OWN_MAPPING = 128 << 10, PAGE = 4096, CHUNK_HEADER = 16 };
    enum { ALWAYS_MAPPED = 32 << 20 }; /* so also when it is aligned, and no header shows it */
    struct mp_sample *sample = &step->record.sample;
    const struct mp_map *map = mp_machine_map(&profile->machine, step->space, sample->addr);
    const struct mp_block *block =
        mp_table_find(&profile->memory.blocks, MP_KEY(sample->extra.block));
    const size_t room = MP_COUNT(profile->mapped_blocks);
    if (block && map && map->path[0] != '[' && block->size >= OWN_MAPPING &&
        (block->address % PAGE == CHUNK_HEADER || block->size >= ALWAYS_MAPPED)) {
        profile->mapped_blocks[block->id % room].map = map;
        profile->mapped_blocks[block->id % room].block = sample->extra.block;
    }
    for (size_t i = 0; i < room && map && !sample->extra.block; i++) {
        block =
            profile->mapped_blocks[i].map == map
                ? mp_table_find(&profile->memory.blocks, MP_KEY(profile->mapped_blocks[i].block))
                : NULL;
        if (block && sample->addr - block->address < block->size)
            sample->extra.block = (uint32_t)block->id;
    }
}

static bool prepare_sample(struct mp_profile *profile, struct mp_step *step)
{
    const struct mp_sample *sample = step->sample = &step->record.sample;
    const struct mp_event_use *use = &profile->uses.at[sample->event];
    if ((use->ignored || use->faults) && !profile->every_sample)
        return false;
    struct mp_thread *thread = mp_machine_thread(&profile->machine, sample->pid, sample->tid);
    step->space = thread->space;
    if (mp_is_guest_mode(mp_sample_mode(sample)))
        step->space = mp_machine_guest(&profile->machine, sample->pid);
    step->comm = thread->comm;
    step->cgroup_namespace = thread->cgroup_namespace;
    bool first = !thread->sampled;
    __auto_type cached =
        &profile->sources[mp_hash(&sample->data_src, 1) % MP_COUNT(profile->sources)];
    if (cached->data_src != sample->data_src) {
        cached->data_src = sample->data_src;
        cached->source = mp_source_classify(sample->data_src);
    }
    step->source = cached->source;
    uint64_t weight = profile->measure == MP_MEASURE_LATENCY ? sample->weight : sample->period;
    step->weight = MP_MAX(weight, 1);
    if (profile->memory.blocks.count && sample->addr)
        carry_block(profile, step);
    if (profile->levels)
        step->inferred = mp_levels_lookup(profile, step);
    if (profile->filter && !profile->filter(profile->filter_context, profile, step))
        return false;
    if (profile->counting && !use->ignored && !use->faults) {
        count_sample(&profile->totals, step);
        profile->totals.threads += first;
        thread->sampled = true;
    }
    return true;
}

bool mp_profile_next(struct mp_profile *profile, struct mp_step *step)
{
    struct mp_record *record = &step->record;
    while (mp_reader_next(&profile->reader, record)) {
        if (record->kind == MP_RECORD_SAMPLE) {
            if (prepare_sample(profile, step))
                return true;
            continue;
        }
        mp_machine_apply(&profile->machine, record);
        if (profile->counting)
            count_other(profile, record);
        step->sample = NULL;
        if (record->kind == MP_RECORD_NOTE) {
            mp_memory_map_apply(profile, record);
            return true;
        }
    }
    if (profile->reader.traces.decoder)
        profile->totals.trace = profile->reader.traces.losses;
    return false;
}

int mp_profile_data_node(const struct mp_profile *profile, const struct mp_sample *sample)
{
    if (!sample->addr || sample->extra.node >= 0)
        return sample->addr ? sample->extra.node : -1;
    return mp_topology_memory_node(&profile->header->topology, sample->phys_addr);
}

void mp_profile_check_binaries(struct mp_profile *profile)
{
    enum { MOST_NAMED = 5 };
    size_t count = 0;
    mp_table_each (struct mp_binary_entry, entry, &profile->machine.binaries) {
        const struct mp_binary *binary = entry->binary;
        bool changed = binary->state == MP_BINARY_CHANGED;
        if (!binary->wanted || (binary->path[0] != '/' && !changed) ||
            mp_starts_with(binary->path, "/tmp/perf-") || strstr(binary->path, "libmemprof-heap") ||
            (!changed && binary->state != MP_BINARY_MISSING) || ++count > MOST_NAMED)
            continue;
        bool has_id = binary->id.size && binary->id.size != MP_CHECKSUM_SIZE;
        mp_reader_warn(
            &profile->reader,
            "no names from %s: %s%s%s. Point --symfs at a copy of the recorded files.",
            binary->path, changed ? "it is not the file that was recorded" : "it is missing",
            has_id ? ", build-id " : "", has_id ? mp_build_id_text(&binary->id).text : "");
    }
    if (count > MOST_NAMED)
        mp_reader_warn(&profile->reader, "no names from %zu more binaries either.",
                       count - MOST_NAMED);
}
