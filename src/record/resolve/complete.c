/* Adds to a sample what only a look at the live process can tell. */
#include "record/pipeline.h"

enum { MAX_CHAIN = 256 };

/* While the burst lasts, two timers sample, and each sample stands for less time. */
static uint64_t timer_period(const struct mp_pipeline *pipeline, uint64_t time)
{
    const struct mp_plan *plan = pipeline->session->plan;
    uint64_t steady = plan->events.at[0].attr.sample_period;
    uint64_t burst = plan->events.at[plan->events.count - 1].attr.sample_period;
    return time < pipeline->burst_end ? steady * burst / (steady + burst) : steady;
}

void mp_complete_timer_sample(struct mp_pipeline *pipeline, struct mp_sample *sample,
                              struct mp_view *view)
{
    struct mp_blame blame = {.resolution = MP_UNKNOWN_CODE, .ip = sample->ip};
    if (view->has_routine)
        blame = mp_blame_sample(&view->routine, &view->stop);
    sample->ip = blame.ip;
    sample->addr = blame.address;
    sample->data_src = mp_source_encode(blame.op, blame.locked);
    sample->period = timer_period(pipeline, sample->time);
    sample->extra = (struct mp_extra){blame.size,
                                      -1,
                                      (uint8_t)blame.resolution,
                                      blame.flags,
                                      view->routine_id,
                                      .nearby = blame.nearby};
    if ((sample->addr || blame.nearby.addr) && !(blame.flags & MP_ACCESS_FRAME))
        mp_view_callers(view, sample->extra.callers);
    if (sample->addr && pipeline->physical)
        sample->phys_addr = mp_inspector_physical(&pipeline->inspector, view->space, sample->addr);
}

void mp_complete_hardware_sample(struct mp_pipeline *pipeline, struct mp_sample *sample)
{
    struct mp_insn insn;
    if (mp_left(&sample->raw))
        mp_sample_parse_ibs(sample);
    if (!sample->extra.size && sample->addr && sample->misc & PERF_RECORD_MISC_EXACT_IP &&
        mp_sample_mode(sample) == PERF_RECORD_MISC_USER &&
        mp_inspector_decode(&pipeline->inspector, sample, &insn) && insn.operand_count)
        sample->extra.size = insn.operands[0].size;
}

void mp_complete_names(struct mp_pipeline *pipeline, struct mp_sample *sample)
{
    struct mp_space *space = mp_machine_thread(&pipeline->machine, sample->pid, sample->tid)->space;
    mp_bytes *out = &pipeline->writer.records;
    uint64_t address = sample->addr ? sample->addr : sample->extra.nearby.addr;
    struct mp_binary *code = mp_mark_used(&pipeline->machine, space, sample->ip);
    if (mp_is_hook(code)) { /* its ledger is none of the program's data */
        sample->addr = sample->phys_addr = address = 0;
        sample->data_src = mp_source_encode(MP_OP_NONE, false);
        sample->extra = (struct mp_extra){.node = -1, .resolution = MP_NO_ACCESS};
    }
    if (mp_sample_mode(sample) != PERF_RECORD_MISC_USER)
        return;
    if (!mp_table_find(&pipeline->introduced, MP_KEY(space->id, sample->tid))) {
        struct mp_thread_note note = {
            sample->pid, sample->tid,
            mp_inspector_thread_pointer(&pipeline->inspector, space, sample->tid)};
        if (note.thread_pointer) {
            mp_table_get(&pipeline->introduced, MP_KEY(space->id, sample->tid));
            mp_note_write(out, MP_NOTE_THREAD, sample->time, &note, sizeof(note));
        }
    }
    if (address && !(sample->extra.flags & MP_ACCESS_FRAME) &&
        !mp_mark_used(&pipeline->machine, space, address))
        sample->extra.block =
            mp_blocks_find(&pipeline->blocks, sample->pid, sample->tid, address, sample->time, out);
}

void mp_complete_node(const struct mp_pipeline *pipeline, struct mp_sample *sample)
{
    const struct mp_topology *topology = &pipeline->header.topology;
    if (sample->addr && topology->nodes.count > 1 &&
        mp_topology_memory_node(topology, sample->phys_addr) < 0)
        sample->extra.node = (int16_t)mp_page_node((int)sample->pid, sample->addr);
}

void mp_complete_call_chain(struct mp_pipeline *pipeline, struct mp_sample *sample, mp_bytes *chain)
{
    if (sample->regs_abi != PERF_SAMPLE_REGS_ABI_64)
        return;
    struct mp_regs regs;
    uint64_t returns[MAX_CHAIN],
        ip = pipeline->inspector.unwinder.arch->load_regs(sample->regs, &regs);
    struct mp_space *space = mp_machine_thread(&pipeline->machine, sample->pid, sample->tid)->space;
    size_t count = mp_unwind(&pipeline->inspector.unwinder, space, ip, regs, sample->stack, returns,
                             MAX_CHAIN);
    for (size_t i = 0; i < count; i++)
        mp_mark_used(&pipeline->machine, space, returns[i]);
    chain->count = 0;
    for (uint64_t entry; mp_left(&sample->callchain) &&
                         (entry = mp_u64(&sample->callchain)) != (uint64_t)PERF_CONTEXT_USER;)
        mp_put_u64(chain, entry);
    mp_put_u64(chain, (uint64_t)PERF_CONTEXT_USER);
    mp_put_u64(chain, mp_sample_mode(sample) == PERF_RECORD_MISC_USER ? sample->ip : ip);
    mp_put(chain, returns, count * sizeof(*returns));
    sample->callchain = mp_cursor(chain->at, chain->count, false);
}
