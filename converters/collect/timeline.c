#include "converters/collect/timeline.h"

#include "converters/knowledge/naming.h"
#include "converters/knowledge/ways_in.h"
#include "converters/steps/waits.h"
#include "converters/trace/segment_reader.h"
#include "converters/trace/stacks.h"
#include "proto/hash.h"

enum {
    // Work also waits for this much other work, but never for more than the second number.
    FEWEST_HELD = 64 << 10,
    MOST_HELD = 512 << 10,
    SWEEP_EVERY = 64 << 10,
    // Of calls, and of samples.
    MOST_LOGGED = 256 << 10,
    // Of those that every GPU is past, for samples and work that come late.
    KEPT_PAUSES = 1024,
    COPIES_BEFORE_A_LAUNCH = 64,
};

void tp_timeline_init(struct tp_timeline *timeline, const struct tp_process *process,
                      const struct tp_selection *selection)
{
    *timeline = (struct tp_timeline){.inputs = {.process = process, .selection = selection}};
    timeline->inputs.busy = (struct tp_busy_inputs){&timeline->inputs.unseen, &process->steps.no_work,
                                                    .origin_ns = process->totals->first_run_ns};
    timeline->selects_work = !process->steps.list.count && tp_selection_is_partial(selection);
    timeline->launches_block = tp_launches_block(process->header);
    timeline->pace.header = process->header;
    tp_cause_index_init(&timeline->inputs.causes);
    tp_loop_parts_init(&timeline->parts, process, selection);
    timeline->inputs.loads = tp_step_loads_make(&process->steps, timeline->inputs.causes.names);
    timeline->backward_caller = tp_names_copy_call(timeline->inputs.causes.names, process->backward_caller);
    timeline->unplaced_compute =
        tp_cause_number(&timeline->inputs.causes, (struct tp_key){.cause = TP_CAUSE_COMPUTE});
}

static struct tp_sweep *sweep_of(struct tp_timeline *timeline, uint32_t device)
{
    if (!timeline->sweeps[device])
        timeline->sweeps[device] =
            tp_sweep_new(&timeline->inputs, device < TP_MAX_SUMMARY_DEVICES ? device : UINT32_MAX);
    return timeline->sweeps[device];
}

// A copy whose call was not observed was asked for no later than the next kernel, and near its line.
static void guess_call(struct tp_timeline *timeline, struct tp_work *copy, const struct tp_work *end)
{
    const struct tp_work *next = copy + 1;
    end = end - next > COPIES_BEFORE_A_LAUNCH ? next + COPIES_BEFORE_A_LAUNCH : end;
    while (next < end && (!next->launched_ns || next->device != copy->device))
        next++;
    if (next == end || !next->origin)
        return;
    copy->launched_ns = TP_MIN(copy->start_ns, next->launched_ns);
    copy->origin = next->origin;
    struct tp_key cause = *tp_cause_at(&timeline->inputs.causes, copy->cause);
    cause.stack = next->origin->path;
    cause.inferred = true;
    copy->cause = tp_cause_number(&timeline->inputs.causes, cause);
}

// A copy that opens a graph takes the call's times from the graph's first kernel.
static void find_replay(struct tp_work *copy, const struct tp_work *end)
{
    for (const struct tp_work *next = copy; next < end && next <= copy + COPIES_BEFORE_A_LAUNCH; next++)
        if (next->call_ticks && next->launched_ns == copy->launched_ns) {
            copy->call_ticks = next->call_ticks;
            copy->own_ticks = next->own_ticks;
            return;
        }
}

// Sweeps the work that started before that time, but leaves at least `fewest` in the queue.
static void sweep_queue(struct tp_timeline *timeline, uint64_t before_ns, size_t fewest)
{
    struct tp_work_queue *queue = &timeline->queue;
    tp_work_queue_settle(queue);
    tp_host_log_settle(&timeline->inputs.log);
    struct tp_work *work = queue->ordered.items;
    size_t count = queue->ordered.count, old;
    TP_FIRST_WHERE(old, count, work[old].start_ns > before_ns);
    size_t held = TP_MIN(TP_MIN(TP_MAX(count - old, fewest), (size_t)MOST_HELD), count);
    size_t swept = before_ns == UINT64_MAX ? count : count - held;
    for (size_t i = 0; i < swept; i++) {
        if (work[i].guessed)
            guess_call(timeline, &work[i], work + count);
        else if (work[i].entry == TP_ENTRY_COPY && work[i].in_graph)
            find_replay(&work[i], work + count);
        tp_sweep_add(sweep_of(timeline, work[i].device), &work[i]);
    }
    TP_DROP_FIRST(queue->ordered, swept);
    timeline->held = count - swept;
    uint64_t needed_ns = swept ? UINT64_MAX : 0;
    for (size_t i = 0; i < TP_COUNT(timeline->sweeps); i++) {
        struct tp_sweep *sweep = timeline->sweeps[i];
        if (!sweep || !sweep->started)
            continue;
        sweep->idle.next_call = sweep->pauses.next_call = sweep->moves.next_call = 0;
        needed_ns = TP_MIN(needed_ns, sweep->now_ns);
    }
    tp_host_log_trim(&timeline->inputs.log, needed_ns, MOST_LOGGED / 2);
    // A day under a budget has more pauses than a list of periods holds.
    struct tp_periods *unseen = &timeline->inputs.unseen;
    size_t past;
    TP_FIRST_WHERE(past, unseen->list.count, unseen->list.items[past].end_ns >= needed_ns);
    past -= TP_MIN(past, (size_t)KEPT_PAUSES);
    TP_DROP_FIRST(unseen->list, past);
}

static void on_frame(void *state, const Tpagent__Frame *frame)
{
    struct tp_timeline *timeline = state;
    const struct tp_host_log *log = &timeline->inputs.log;
    if (log->calls.count >= MOST_LOGGED || log->samples.count >= MOST_LOGGED)
        sweep_queue(timeline, timeline->frame_ns[0], 0);
    else if (timeline->queue.ordered.count + timeline->queue.late.count >= timeline->held + SWEEP_EVERY)
        sweep_queue(timeline, timeline->frame_ns[0], FEWEST_HELD);
    memmove(timeline->frame_ns, timeline->frame_ns + 1, (TP_HELD_FRAMES - 1) * sizeof(uint64_t));
    timeline->frame_ns[TP_HELD_FRAMES - 1] = frame->monotonic_ns;
    tp_periods_note_unseen(&timeline->inputs.unseen, frame);
}

static bool selects(const struct tp_timeline *timeline, uint64_t time_ns)
{
    return !timeline->selects_work ||
           tp_selects_time(timeline->inputs.selection, timeline->inputs.process, time_ns);
}

struct kernel_facts {
    enum tp_entry entry;
    uint32_t hash;
};

static const struct kernel_facts *facts_of(struct tp_timeline *timeline, struct tp_geometry *geometry)
{
    if (geometry->slot)
        return geometry->slot;
    struct kernel_facts facts = {tp_is_communication_kernel(geometry->name) ? TP_ENTRY_COMMUNICATION
                                                                            : TP_ENTRY_COMPUTE,
                                 (uint32_t)tp_hash_text(0, geometry->name)};
    return geometry->slot = tp_arena_copy(&timeline->segment_memory, &facts, sizeof facts);
}

static const struct tp_call *asker_of(const struct tp_timeline *timeline,
                                      const struct tp_execution *collective, const struct tp_origin *origin)
{
    return timeline->backward_caller && tp_is_backward_site(collective->launch->site)
               ? timeline->backward_caller
               : origin->path;
}

static inline void time_launch(struct tp_timeline *timeline, const struct tp_execution *run,
                               struct tp_work *work)
{
    uint64_t call_ns = run->launch->call_ns;
    if (timeline->launches_block && work->origin && !run->node) {
        TP_PUSH(timeline->inputs.log.calls,
                tp_describe_blocking(&timeline->inputs.causes, run, work->origin->thread));
        // The rest of the call is that wait.
        call_ns = TP_MIN(call_ns, work->start_ns - TP_MIN(work->start_ns, work->launched_ns));
    }
    work->call_ticks = TP_MIN(call_ns / TP_TICK_NS, (1U << TP_CALL_BITS) - 1);
    work->own_ticks = TP_MIN(run->launch->own_ns / TP_TICK_NS, UINT32_MAX >> TP_CALL_BITS);
}

void tp_timeline_add_run(struct tp_timeline *timeline, const struct tp_execution *run, enum tp_stage stage,
                         size_t row)
{
    const struct tp_origin *origin =
        run->launch ? tp_origin_of(&timeline->inputs.causes, run->launch->site) : NULL;
    const struct kernel_facts *kernel = facts_of(timeline, run->geometry);
    enum tp_entry entry = kernel->entry;
    uint32_t cause = origin ? origin->compute : timeline->unplaced_compute;
    if (entry == TP_ENTRY_COMMUNICATION)
        cause = tp_cause_number(&timeline->inputs.causes,
                                (struct tp_key){.cause = TP_CAUSE_COMMUNICATION,
                                                .detail = run->geometry->name,
                                                .stack = origin ? asker_of(timeline, run, origin) : NULL});
    uint8_t device = (uint8_t)TP_MIN(run->geometry->facts->device, TP_MAX_SUMMARY_DEVICES);
    struct tp_activity *activity = &sweep_of(timeline, device)->busy[stage == TP_STAGE_STEADY].activity;
    activity->runs++;
    activity->kernel_ns += run->duration_ns;
    activity->communication_ns += entry == TP_ENTRY_COMMUNICATION ? run->duration_ns : 0;
    struct tp_work *work = tp_work_queue_add(&timeline->queue, run->start_ns);
    *work = (struct tp_work){.start_ns = run->start_ns,
                             .end_ns = tp_end_ns(run->start_ns, run->duration_ns),
                             .launched_ns = run->launch ? run->launch->time_ns : 0,
                             .origin = origin,
                             .row = (uint32_t)row,
                             .cause = cause,
                             .kernel = kernel->hash,
                             .in_graph = run->node != NULL,
                             .device = device,
                             .entry = entry,
                             .steady = stage == TP_STAGE_STEADY};
    if (run->launch)
        time_launch(timeline, run, work);
    if (timeline->parts.step && !run->autotuning)
        tp_note_step_run(&timeline->inputs.loads, timeline->parts.step, run, work);
}

static void on_execution(void *state, const struct tp_execution *run)
{
    struct tp_timeline *timeline = state;
    if (run->timed && selects(timeline, run->start_ns))
        tp_timeline_add_run(timeline, run, tp_part_of_run(&timeline->parts, run)->stage, 0);
}

static const char *transfer_title(const struct tp_transfer *transfer)
{
    // By TransferKind and HostMemory.
    static const char *const titles[TP_TRANSFER_KINDS][3] = {
        {"copies"},
        {"copies to the GPU", "pageable copies to the GPU", "pinned copies to the GPU"},
        {"copies to the host", "pageable copies to the host", "pinned copies to the host"},
        {"copies within the GPU"},
        {"copies between GPUs"},
        {"memsets"}};
    const char *title = titles[transfer->kind][transfer->host_memory];
    return title ? title : titles[transfer->kind][0];
}

static void on_transfer(void *state, const struct tp_transfer *transfer)
{
    struct tp_timeline *timeline = state;
    if (!selects(timeline, transfer->start_ns))
        return;
    const struct tp_origin *origin = tp_origin_of(&timeline->inputs.causes, transfer->site);
    struct tp_key cause = {
        .cause = TP_CAUSE_COPY, .detail = transfer_title(transfer), .stack = origin ? origin->path : NULL};
    uint8_t device = (uint8_t)TP_MIN(transfer->device, TP_MAX_SUMMARY_DEVICES);
    bool steady = tp_stage_at(timeline->inputs.process, transfer->start_ns) == TP_STAGE_STEADY;
    struct tp_transfer_totals *totals =
        &sweep_of(timeline, device)->busy[steady].activity.transfers[transfer->kind];
    totals->count += 1 + transfer->further_copies;
    totals->bytes += transfer->bytes;
    totals->total_ns += transfer->duration_ns;
    *tp_work_queue_add(&timeline->queue, transfer->start_ns) =
        (struct tp_work){.start_ns = transfer->start_ns,
                         .end_ns = tp_end_ns(transfer->start_ns, transfer->duration_ns),
                         .launched_ns = origin ? transfer->start_ns - transfer->queued_ns : 0,
                         .origin = origin,
                         .bytes = transfer->bytes,
                         .cause = tp_cause_number(&timeline->inputs.causes, cause),
                         .device = device,
                         .steady = steady,
                         .in_graph = transfer->graph != 0,
                         .entry = TP_ENTRY_COPY,
                         .kind = (uint8_t)transfer->kind,
                         .pageable = transfer->host_memory == TPAGENT__HOST_MEMORY__HOST_MEMORY_PAGEABLE,
                         .guessed = !origin};
}

static bool counts_calls_of(const struct tp_timeline *timeline, const struct tp_step *step)
{
    const struct tp_process *process = timeline->inputs.process;
    return step && step->observed && tp_step_is_timed(&process->steps, step) &&
           tp_selects_step(timeline->inputs.selection, process, step);
}

static void keep_calls(struct tp_timeline *timeline)
{
    const struct tp_step *step = timeline->call_step;
    tp_costs_keep(&timeline->calls, &timeline->inputs.causes, &timeline->kept_calls[step ? step->kind : 0],
                  NULL, step ? step->weight : 1);
}

static void add_call(struct tp_timeline *timeline, struct tp_host_call call)
{
    TP_PUSH(timeline->inputs.log.calls, call);
    const struct tp_steps *steps = &timeline->inputs.process->steps;
    const struct tp_step *step = tp_step_at(steps, call.start_ns, &timeline->step_hint);
    if (steps->list.count ? !counts_calls_of(timeline, step) : !selects(timeline, call.start_ns))
        return;
    if (step != timeline->call_step)
        keep_calls(timeline);
    timeline->call_step = step;
    timeline->calls.event++;
    tp_costs_add(&timeline->calls, call.cause, call.end_ns - call.start_ns);
}

static void on_timed_call(void *state, const struct tp_timed_call *call)
{
    struct tp_timeline *timeline = state;
    add_call(timeline, tp_describe_call(&timeline->inputs.causes, call));
}

static void on_module_event(void *state, struct tp_module *module, const Tpagent__ModuleEvent *event)
{
    struct tp_timeline *timeline = state;
    if (!event->unload)
        add_call(timeline, tp_describe_load(&timeline->inputs.causes, module, event));
}

static void on_close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    struct tp_timeline *timeline = state;
    if (outcome == TP_LAUNCH_CAPTURED)
        tp_log_capture(&timeline->inputs.log, &timeline->inputs.causes, launch);
}

static void on_host_sample(void *state, const struct tp_host_sample *sample)
{
    struct tp_timeline *timeline = state;
    uint64_t period_ns = tp_pace_sample(&timeline->pace, &timeline->inputs.unseen, sample->time_ns);
    tp_log_sample(&timeline->inputs.log, &timeline->inputs.causes, sample, period_ns);
    const struct tp_steps *steps = &timeline->inputs.process->steps;
    const struct tp_step *step = tp_step_at(steps, sample->time_ns, &timeline->step_hint);
    if (!steps->list.count || counts_calls_of(timeline, step)) {
        timeline->samples++;
        timeline->sampled_ns += period_ns;
    }
    if (!step && timeline->step_hint < steps->list.count && sample->stack->depth &&
        sample->state == TPAGENT__THREAD_STATE__THREAD_STATE_OUTSIDE_GIL && tp_waits_for_input(sample->stack))
        timeline->inputs.loads.launches[timeline->step_hint].follows_wait = true;
}

static void end_segment(void *state, struct tp_segment *segment)
{
    (void)segment;
    struct tp_timeline *timeline = state;
    tp_cause_index_end_segment(&timeline->inputs.causes);
    timeline->inputs.loads.inputs.count = 0;
    tp_arena_release(&timeline->segment_memory);
}

const struct tp_consumer tp_timeline_consumer = {.frame = on_frame,
                                                 .module_event = on_module_event,
                                                 .execution = on_execution,
                                                 .close_launch = on_close_launch,
                                                 .transfer = on_transfer,
                                                 .timed_call = on_timed_call,
                                                 .host_sample = on_host_sample,
                                                 .end_segment = end_segment};

void tp_timeline_drain(struct tp_timeline *timeline)
{
    sweep_queue(timeline, UINT64_MAX, 0);
}

void tp_timeline_read(struct tp_timeline *timeline)
{
    TP_EACH(segment, timeline->inputs.process->segments)
        tp_peek_at_segment(segment, &tp_timeline_consumer, timeline);
    tp_timeline_drain(timeline);
}

static void rename_gaps(struct tp_activity *activity, struct tp_names *names)
{
    for (struct tp_gap *gap = activity->gaps; gap < activity->gaps + activity->gap_count; gap++) {
        gap->kernel = tp_names_text(names, gap->kernel);
        gap->stack = tp_names_copy_call(names, gap->stack);
    }
}

void tp_store_devices(const struct tp_timeline *timeline, struct tp_names *names,
                      struct tp_process_summary *result)
{
    for (size_t i = 0; i < TP_COUNT(timeline->sweeps); i++) {
        const struct tp_sweep *sweep = timeline->sweeps[i];
        if (!sweep)
            continue;
        struct tp_device_summary device = {sweep->device, sweep->busy[0].activity, sweep->busy[1].activity};
        // Steady work was counted only as such, and its time was measured in both.
        struct tp_activity counts = device.steady;
        counts.busy_ns = counts.idle_ns = counts.uncertain_ns = counts.no_work_ns = 0;
        tp_activity_add(&device.all, &counts);
        rename_gaps(&device.all, names);
        rename_gaps(&device.steady, names);
        TP_PUSH(result->devices, device);
    }
}

static bool is_narrowed(const struct tp_selection *selection)
{
    return selection->from >= 0 || selection->to >= 0;
}

static Tpagent__StepKind describe_kind(const struct tp_timeline *timeline, size_t index,
                                       struct tp_names *names)
{
    const struct tp_process *process = timeline->inputs.process;
    const struct tp_selection *selection = timeline->inputs.selection;
    const struct tp_step_kind *kind = &process->steps.kinds.items[index];
    Tpagent__StepKind result = TPAGENT__STEP_KIND__INIT;
    result.name = (char *)tp_names_text(names, kind->name);
    result.beside = kind->beside;
    result.steady = is_narrowed(selection) ? 0 : kind->steady_count;
    bool in_series = false;
    TP_EACH(step, process->steps.list) {
        in_series &= tp_step_is_beside(&process->steps, step);
        if (step->kind != index || step->warm_up || !tp_selects_step(selection, process, step))
            continue;
        result.steady += is_narrowed(selection) ? step->weight : 0;
        result.probed += step->probed ? step->weight : 0;
        result.slowed += step->slowed && !step->probed ? step->weight : 0;
        result.call_steps += counts_calls_of(timeline, step) ? step->weight : 0;
        result.run_steps += tp_files_runs_of(&timeline->parts, step);
        result.series += kind->beside && !in_series;
        in_series = true;
    }
    TP_EACH(step, process->steps.overlapping) {
        if (step->kind != index || !tp_files_runs_of(&timeline->parts, step))
            continue;
        result.steady += is_narrowed(selection);
        result.probed += step->probed;
        result.slowed += step->slowed && !step->probed;
        result.run_steps++;
    }
    return result;
}

// --steady does not narrow it, as it could not in a summary.
static uint64_t no_work_ns(const struct tp_process *process, const struct tp_selection *selection)
{
    double from_ns = selection->from >= 0 ? selection->from * TP_NS_PER_SECOND : -INFINITY;
    double to_ns = selection->to >= 0 ? selection->to * TP_NS_PER_SECOND : INFINITY;
    double ns = is_narrowed(selection) ? 0 : (double)process->steps.no_work.dropped_ns;
    TP_EACH(rest, process->steps.no_work.list) {
        double end_ns = (double)tp_run_ns(process, TP_MIN(rest->end_ns, process->last_frame_ns));
        ns += fmax(fmin(end_ns, to_ns) - fmax((double)tp_run_ns(process, rest->start_ns), from_ns), 0);
    }
    return tp_whole(ns);
}

static uint64_t start_up_ns(const struct tp_process *process)
{
    uint64_t start_ns = process->header->start_ns, end_ns = process->steps.steady_from_ns;
    if (!process->steps.steady_count || end_ns <= start_ns)
        return 0;
    return end_ns - start_ns - tp_periods_time(&process->steps.no_work, start_ns, end_ns);
}

static Tpagent__Steps describe_steps(const struct tp_timeline *timeline, struct tp_names *names,
                                     struct tp_arena *memory)
{
    const struct tp_process *process = timeline->inputs.process;
    const struct tp_selection *selection = timeline->inputs.selection;
    const struct tp_steps *steps = &process->steps;
    Tpagent__Steps result = TPAGENT__STEPS__INIT;
    result.source = steps->source;
    result.glob = (char *)tp_names_text(names, steps->glob ? steps->glob : "");
    result.warm_up = is_narrowed(selection) ? 0 : steps->warm_up_count;
    result.steady = is_narrowed(selection) ? 0 : steps->steady_count;
    result.no_work_ns = no_work_ns(process, selection);
    result.start_up_ns = is_narrowed(selection) ? 0 : start_up_ns(process);
    tp_describe_sizes(&timeline->inputs.loads, &result, memory);
    result.all_probed = steps->list.count > 0;
    result.sample_period_ns =
        TP_MAX(timeline->sampled_ns / TP_MAX(timeline->samples, 1), process->header->sample_period_ns);
    TP_EACH(step, steps->list)
        result.sample += steps->is_sample && !step->warm_up && tp_selects_step(selection, process, step);
    result.kinds = tp_arena_alloc(memory, steps->kinds.count * sizeof(void *));
    for (size_t i = 0; i < steps->kinds.count; i++) {
        Tpagent__StepKind kind = describe_kind(timeline, i, names);
        if (kind.steady)
            result.kinds[result.n_kinds++] = tp_arena_copy(memory, &kind, sizeof kind);
        if (kind.beside)
            continue;
        result.all_probed &= !steps->kinds.items[i].has_unprobed;
        result.steady += is_narrowed(selection) ? kind.steady : 0;
        result.probed += kind.probed;
        result.call_steps += kind.call_steps;
    }
    return result;
}

void tp_store_ledgers(struct tp_timeline *timeline, struct tp_names *names, struct tp_process_summary *result)
{
    result->sought_steps = true;
    result->steps = describe_steps(timeline, names, &result->memory);
    TP_SCOPED(tp_own_ways_in)
    ways_in = timeline->inputs.wants_savings ? tp_own_ways_in_of(result) : (struct tp_own_ways_in){0};
    bool has_work = false;
    for (size_t i = 0; i < TP_COUNT(timeline->sweeps); i++)
        has_work |= timeline->sweeps[i] != NULL;
    // Marks time the steps even if no window caught a kernel.
    if (!has_work && timeline->inputs.process->steps.list.count)
        sweep_of(timeline, 0);
    struct tp_table tables[TP_BREAKDOWNS] = {0};
    const struct tp_sweep *longest = NULL;
    TP_EACH_IN(sweep, timeline->sweeps, TP_COUNT(timeline->sweeps))
        if (*sweep && (!longest || (*sweep)->series.count > longest->series.count))
            longest = *sweep;
    TP_EACH_IN(sweep, timeline->sweeps, TP_COUNT(timeline->sweeps))
        if (*sweep)
            tp_sweep_finish(*sweep, tables, *sweep == longest ? &result->steps : NULL);
    keep_calls(timeline);
    const struct tp_cause_index *causes = &timeline->inputs.causes;
    for (size_t kind = 0; kind < TP_MAX_STEP_KINDS; kind++) {
        struct tp_key owner = tp_kind_key(causes->names, &timeline->inputs.process->steps, kind);
        tp_costs_to_rows(&timeline->kept_calls[kind], causes, &owner, &tables[TP_HOST_CALL_ROWS]);
    }
    for (size_t i = TP_LOAD_ROWS; i <= TP_OVERLAP_ROWS; i++)
        tp_pack_foreign_table(&result->tables[i], names, &tables[i]);
    for (size_t i = TP_STEP_ROWS; i <= TP_HOST_CALL_ROWS; i++)
        tp_pack_foreign_table(&result->tables[i], names, &tables[i]);
}

void tp_timeline_release(struct tp_timeline *timeline)
{
    for (size_t i = 0; i < TP_COUNT(timeline->sweeps); i++)
        tp_sweep_free(timeline->sweeps[i]);
    tp_costs_release(&timeline->calls);
    tp_arena_release(&timeline->segment_memory);
    for (size_t kind = 0; kind < TP_MAX_STEP_KINDS; kind++)
        tp_kept_costs_release(&timeline->kept_calls[kind]);
    tp_step_loads_release(&timeline->inputs.loads);
    free(timeline->queue.ordered.items);
    free(timeline->queue.late.items);
    tp_host_log_release(&timeline->inputs.log);
    tp_cause_index_release(&timeline->inputs.causes);
    free(timeline->inputs.unseen.list.items);
}

void tp_sweep_process(const struct tp_process *process, const struct tp_selection *selection,
                      struct tp_step_watcher watcher, struct tp_names *names,
                      struct tp_process_summary *result)
{
    struct tp_timeline timeline;
    tp_timeline_init(&timeline, process, selection);
    timeline.inputs.watcher = watcher;
    tp_timeline_read(&timeline);
    tp_store_ledgers(&timeline, names, result);
    tp_timeline_release(&timeline);
}
