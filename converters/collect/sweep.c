#include "converters/collect/sweep.h"

#include "converters/knowledge/step_kinds.h"

static void enter(struct tp_sweep *sweep, size_t stretch)
{
    const struct tp_step *step =
        stretch / 2 < sweep->steps->list.count ? &sweep->steps->list.items[stretch / 2] : NULL;
    sweep->stretch = stretch;
    sweep->hidden_ns = 0;
    sweep->lead_in_ns = tp_entries_sum(sweep->open.ns);
    bool is_selected = stretch % 2 && step && step->observed &&
                       tp_selects_step(sweep->inputs->selection, sweep->inputs->process, step);
    bool is_timed = is_selected && tp_step_is_timed(sweep->steps, step);
    sweep->is_paced = is_timed && !tp_step_is_beside(sweep->steps, step);
    sweep->moves.tape.kind = is_timed ? step->kind : 0;
    sweep->moves.tape.weight = is_timed ? step->weight : !sweep->steps->list.count;
    sweep->pauses.steps += sweep->is_paced;
    sweep->host_end_ns = !step ? UINT64_MAX : stretch % 2 ? step->end_ns : step->start_ns;
    uint64_t first_ns = sweep->inputs->process->totals->first_run_ns;
    sweep->open = (struct tp_step_ledger){.number = step ? step->number : 0,
                                          .start_ns = sweep->now_ns - TP_MIN(sweep->now_ns, first_ns)};
}

struct tp_sweep *tp_sweep_new(struct tp_sweep_inputs *inputs, uint32_t device)
{
    struct tp_sweep *sweep = tp_alloc(1, sizeof *sweep);
    sweep->inputs = inputs;
    sweep->steps = &inputs->process->steps;
    sweep->idle = (struct tp_idle){.causes = &inputs->causes,
                                   .log = &inputs->log,
                                   .costs = &sweep->costs,
                                   .header = inputs->process->header};
    bool sees_waits = tp_header_has_collector(inputs->process->header, "host");
    sweep->moves = (struct tp_moves){&sweep->idle, sees_waits,
                                     .is_taping = inputs->wants_savings && sees_waits &&
                                                  !inputs->process->header->n_kernel_globs};
    sweep->device = device;
    sweep->pauses.launches_block = tp_launches_block(inputs->process->header);
    enter(sweep, 0);
    return sweep;
}

void tp_sweep_free(struct tp_sweep *sweep)
{
    if (!sweep)
        return;
    tp_costs_release(&sweep->costs);
    TP_EACH_IN(kind, sweep->kinds, TP_MAX_STEP_KINDS) {
        tp_stats_release(&kind->durations);
        tp_kept_costs_release(&kind->costs);
    }
    tp_pauses_release(&sweep->pauses);
    tp_moves_release(&sweep->moves);
    free(sweep->series.items);
    tp_table_release(&sweep->overlapping);
    tp_between_release(&sweep->between);
    tp_map_release(&sweep->idle.sampled_between);
    free(sweep);
}

// step is NULL for a whole run.
static void keep_open(struct tp_sweep *sweep, const struct tp_step *step)
{
    assert(tp_costs_add_up(&sweep->costs, &sweep->inputs->causes, &sweep->open));
    uint32_t weight = step ? step->weight : 1;
    struct tp_swept_kind *kind = &sweep->kinds[step ? step->kind : 0];
    kind->ledger.accounted += step ? weight : 0;
    kind->ledger.runs += weight * sweep->open.runs;
    kind->ledger.hidden_ns += weight * sweep->hidden_ns;
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        kind->ledger.ns[entry] += weight * sweep->open.ns[entry];
    tp_costs_keep(&sweep->costs, &sweep->inputs->causes, &kind->costs, step ? &sweep->open : NULL, weight);
}

// The pause before a step's first launch began before the step did.
static struct tp_host_time host_time_in(const struct tp_sweep *sweep, uint64_t step_ns)
{
    struct tp_host_time host = sweep->pauses.critical;
    uint64_t long_before_ns = TP_MIN(host.long_ns, sweep->lead_in_ns);
    host.brief_ns -= TP_MIN(host.brief_ns, sweep->lead_in_ns - long_before_ns);
    host.brief_ns = TP_MIN(host.brief_ns, step_ns);
    host.long_ns = TP_MIN(host.long_ns - long_before_ns, step_ns - host.brief_ns);
    return host;
}

static struct tp_swept_step count_time(struct tp_sweep *sweep, const struct tp_step *step,
                                       struct tp_step_time time, const struct tp_step_ledger *ledger)
{
    if (time.in_step_time)
        tp_stats_add_times(&sweep->kinds[step->kind].durations, time.ns, step->weight);
    if (!ledger || sweep->inputs->process->header->n_kernel_globs)
        return (struct tp_swept_step){step, time.ns, .in_step_time = time.in_step_time};
    return (struct tp_swept_step){step,
                                  time.ns,
                                  time.in_step_time,
                                  .was_seen = true,
                                  .compute_ns = ledger->ns[TP_ENTRY_COMPUTE],
                                  .own_ns = (float)ledger->ns[TP_ENTRY_OWN],
                                  .host = host_time_in(sweep, time.ns)};
}

// The stretch before a step. Between windows, only the marks tell its length.
static void count_between(struct tp_sweep *sweep, const struct tp_step *step, bool swept)
{
    const struct tp_sweep_inputs *inputs = sweep->inputs;
    if (!tp_counts_time_before(sweep->steps, step) || (step->observed && !swept) ||
        !tp_selects_step(inputs->selection, inputs->process, step - 1) ||
        !tp_selects_step(inputs->selection, inputs->process, step))
        return;
    bool is_blocked = inputs->loads.launches[step - sweep->steps->list.items].follows_wait &&
                      strcmp(sweep->steps->kinds.items[step->kind].name, TP_KIND_TRAIN) != 0;
    struct tp_stretches *own = &sweep->between.stretches[is_blocked];
    TP_PUSH(own->ns, step->observed ? tp_entries_sum(sweep->open.ns) : step->start_ns - step[-1].end_ns);
    if (!step->observed)
        return;
    own->idle_ns += sweep->open.ns[TP_ENTRY_IDLE];
    tp_costs_keep(&sweep->costs, &inputs->causes, &own->costs, NULL, 1);
}

// Those that began during a step count if it does, so that a growing trace has each of them once.
static void count_overlapping(struct tp_sweep *sweep, uint64_t until_ns, bool counts)
{
    for (; sweep->next_overlapping < sweep->steps->overlapping.count; sweep->next_overlapping++) {
        const struct tp_step *step = &sweep->steps->overlapping.items[sweep->next_overlapping];
        if (step->start_ns >= until_ns)
            return;
        struct tp_step_time time = tp_time_step(sweep->steps, step, NULL);
        if (!counts || !time.in_step_time ||
            !tp_selects_step(sweep->inputs->selection, sweep->inputs->process, step))
            continue;
        struct tp_swept_step swept = count_time(sweep, step, time, NULL);
        tp_file_step_load(&sweep->inputs->loads, &sweep->overlapping, &swept);
    }
}

// swept is false if the GPU's work before or after the stretch is not known.
static void leave(struct tp_sweep *sweep, bool swept)
{
    const struct tp_steps *steps = sweep->steps;
    // The stretch is this step, or lies before it.
    const struct tp_step *step = &steps->list.items[sweep->stretch / 2];
    bool in_step = sweep->stretch % 2;
    const struct tp_sweep_inputs *inputs = sweep->inputs;
    if (in_step && tp_selects_step(inputs->selection, inputs->process, step)) {
        const struct tp_step_ledger *ledger = swept && step->observed ? &sweep->open : NULL;
        if (inputs->watcher.step)
            inputs->watcher.step(inputs->watcher.state, step, sweep->device, ledger);
        struct tp_step_time time = tp_time_step(steps, step, ledger);
        if (time.in_step_time || time.in_ledger)
            TP_PUSH(sweep->series, count_time(sweep, step, time, ledger));
        if (time.in_ledger)
            keep_open(sweep, step);
    }
    if (in_step)
        count_overlapping(sweep, step->end_ns, swept || !step->observed);
    else
        count_between(sweep, step, swept);
    if (sweep->is_paced)
        tp_pace_end_step(&sweep->pauses.pace, sweep->stretch / 2);
    sweep->pauses.critical = (struct tp_host_time){0};
    tp_costs_discard(&sweep->costs);
    enter(sweep, sweep->stretch + 1);
}

// Stops early where nothing runs.
static inline void run_until(struct tp_sweep *sweep, uint64_t time_ns)
{
    for (size_t entry = 0; entry < TP_ENTRY_IDLE; entry++) {
        uint64_t end_ns = TP_MIN(sweep->until_ns[entry], time_ns);
        if (end_ns <= sweep->now_ns)
            continue;
        sweep->open.ns[entry] += end_ns - sweep->now_ns;
        if (entry != TP_ENTRY_COMPUTE)
            tp_costs_extend(&sweep->costs, sweep->causes[entry], end_ns - sweep->now_ns);
        else if (sweep->until_ns[TP_ENTRY_COMMUNICATION] > sweep->now_ns)
            sweep->hidden_ns += TP_MIN(sweep->until_ns[TP_ENTRY_COMMUNICATION], end_ns) - sweep->now_ns;
        sweep->now_ns = end_ns;
    }
}

static void idle_until(struct tp_sweep *sweep, uint64_t time_ns, const struct tp_work *next)
{
    if (time_ns <= sweep->now_ns)
        return;
    const struct tp_periods *unseen = &sweep->inputs->unseen;
    if (sweep->steps->list.count || !tp_periods_meeting(unseen, sweep->now_ns, time_ns)) {
        double owed_ns = TP_MIN(sweep->moves.own_ns, (double)(time_ns - sweep->now_ns));
        uint64_t own_ns = tp_idle_explain(&sweep->idle, sweep->now_ns, time_ns, next,
                                          owed_ns > 0 ? (uint64_t)TP_MIN(owed_ns, 0x1p62) : 0);
        sweep->moves.own_ns -= (double)own_ns;
        sweep->open.ns[TP_ENTRY_OWN] += own_ns;
        sweep->open.ns[TP_ENTRY_IDLE] += time_ns - sweep->now_ns - own_ns;
    }
    sweep->now_ns = time_ns;
}

// Steps before the GPU's first work are none of its own.
static void start(struct tp_sweep *sweep, const struct tp_work *work)
{
    sweep->started = true;
    sweep->now_ns = work->start_ns;
    while (sweep->host_end_ns <= (work->launched_ns ? work->launched_ns : work->start_ns) &&
           sweep->host_end_ns != UINT64_MAX) {
        sweep->now_ns = TP_MIN(sweep->host_end_ns, work->start_ns);
        leave(sweep, false);
    }
}

// Returns whether the work has had its moves.
static bool cross_boundaries(struct tp_sweep *sweep, const struct tp_work *work)
{
    uint64_t gap_ns = work->start_ns - TP_MIN(sweep->now_ns, work->start_ns);
    // A copy beside running kernels fetches ahead. The host may be steps ahead of work whose launch was lost.
    if ((work->entry == TP_ENTRY_COPY && !gap_ns) || (!work->launched_ns && gap_ns < TP_SHORT_GAP_NS))
        return false;
    bool moved = false;
    uint64_t launched_ns = work->launched_ns ? work->launched_ns : work->start_ns;
    while (sweep->host_end_ns <= launched_ns && sweep->host_end_ns != UINT64_MAX) {
        // The gap before such a launch stays in one piece.
        bool whole = tp_steps_begin_at_launch(sweep->steps) && sweep->host_end_ns == launched_ns;
        if (whole && !moved)
            tp_move_work(&sweep->moves, work);
        moved |= whole;
        tp_move_to_boundary(&sweep->moves, sweep->host_end_ns, work);
        idle_until(sweep, whole ? work->start_ns : TP_MIN(sweep->host_end_ns, work->start_ns), work);
        leave(sweep, true);
    }
    return moved;
}

void tp_sweep_add(struct tp_sweep *sweep, const struct tp_work *work)
{
    tp_busy_add(&sweep->busy[0], &sweep->inputs->busy, work);
    if (work->steady)
        tp_busy_add(&sweep->busy[1], &sweep->inputs->busy, work);
    if (!sweep->started)
        start(sweep, work);
    run_until(sweep, work->start_ns);
    uint64_t idle_from_ns = sweep->now_ns;
    if (sweep->host_end_ns > (work->launched_ns ? work->launched_ns : work->start_ns) ||
        !cross_boundaries(sweep, work))
        tp_move_work(&sweep->moves, work);
    tp_note_pause(&sweep->pauses, &sweep->inputs->log, work, idle_from_ns, sweep->is_paced);
    if (sweep->stretch % 2)
        tp_note_step_pass(&sweep->inputs->loads.launches[sweep->stretch / 2], work);
    idle_until(sweep, work->start_ns, work);
    uint64_t earlier_end_ns = TP_MIN(sweep->until_ns[TP_ENTRY_COMPUTE], work->end_ns);
    if (work->end_ns > sweep->until_ns[work->entry]) {
        sweep->until_ns[work->entry] = work->end_ns;
        sweep->causes[work->entry] = work->cause;
    }
    sweep->open.runs += work->entry != TP_ENTRY_COPY;
    sweep->costs.event++;
    uint64_t ns = work->end_ns - work->start_ns;
    bool computes = work->entry == TP_ENTRY_COMPUTE;
    struct tp_amount *amount = &tp_costs_add(&sweep->costs, work->cause, computes ? ns : 0)->open;
    amount->bytes += work->entry == TP_ENTRY_COPY ? work->bytes : 0;
    amount->overlap_ns += computes ? earlier_end_ns - TP_MIN(earlier_end_ns, work->start_ns) : ns;
    tp_idle_note(&sweep->idle, work);
}

static void end_steps(struct tp_sweep *sweep)
{
    run_until(sweep, UINT64_MAX);
    if (!sweep->steps->list.count) {
        keep_open(sweep, NULL);
    } else if (sweep->stretch % 2 && sweep->inputs->process->end) {
        struct tp_work after = {.launched_ns = sweep->host_end_ns, .origin = sweep->idle.last.origin};
        tp_move_to_boundary(&sweep->moves, sweep->host_end_ns, &after);
        idle_until(sweep, sweep->host_end_ns, &after);
        leave(sweep, true);
    }
    if (sweep->stretch / 2 == sweep->steps->list.count)
        sweep->between.after_ns = sweep->open.ns[TP_ENTRY_COMPUTE];
    while (sweep->stretch / 2 < sweep->steps->list.count)
        leave(sweep, false);
}

// One that only copies during steps does not run them.
static bool runs_steps(const struct tp_sweep *sweep)
{
    uint64_t runs = 0, timed = 0, accounted = 0;
    TP_EACH_IN(kind, sweep->kinds, TP_MAX_STEP_KINDS) {
        runs += kind->ledger.runs;
        timed += kind->durations.count;
        accounted += kind->ledger.accounted;
    }
    return runs || (timed && !accounted);
}

static void store_kind(const struct tp_sweep *sweep, size_t index, struct tp_key owner,
                       struct tp_table tables[TP_BREAKDOWNS])
{
    const struct tp_swept_kind *kind = &sweep->kinds[index];
    const struct tp_cause_index *causes = &sweep->inputs->causes;
    // The kernels that the recording left out would pass for idle time.
    if (sweep->inputs->process->header->n_kernel_globs) {
        tp_add_gpu_ledger(tables, owner, &(struct tp_gpu_ledger){0}, &kind->durations);
        return;
    }
    tp_add_gpu_ledger(tables, owner, &kind->ledger, &kind->durations);
    tp_costs_to_rows(&kind->costs, causes, &owner, &tables[TP_LEDGER_ROWS]);
    tp_overlaps_to_rows(&kind->costs, causes, &owner, &tables[TP_OVERLAP_ROWS]);
    tp_slowest_to_rows(&kind->costs, causes, &owner, tables);
}

static void store_series(struct tp_sweep *sweep, struct tp_table tables[TP_BREAKDOWNS], Tpagent__Steps *steps)
{
    const struct tp_step_loads *loads = &sweep->inputs->loads;
    TP_SCOPED(tp_table) as_they_were = {0}, paced = {0};
    tp_table_merge(&as_they_were, &sweep->overlapping);
    TP_EACH(own, sweep->series)
        tp_file_step_load(loads, &as_they_were, own);
    tp_store_step_loads(loads, &as_they_were, sweep->device, &tables[TP_LOAD_ROWS]);

    tp_pace_finish(&sweep->pauses.pace);
    tp_table_merge(&paced, &sweep->overlapping);
    tp_pace_steps(&sweep->series, &sweep->pauses.pace, loads, &paced);
    if (steps) {
        tp_describe_series(&sweep->series, loads, &paced, steps);
        steps->interrupted_ns = tp_whole(tp_interrupted_ns(&sweep->pauses));
    }
    tp_store_step_loads(loads, &paced, sweep->device, &tables[TP_PACED_ROWS]);
    tp_store_pauses(&sweep->pauses, &tables[TP_PAUSE_ROWS]);
}

void tp_sweep_finish(struct tp_sweep *sweep, struct tp_table tables[TP_BREAKDOWNS], Tpagent__Steps *steps)
{
    end_steps(sweep);
    if (sweep->steps->list.count && !runs_steps(sweep))
        return;
    struct tp_key owners[TP_MAX_STEP_KINDS];
    size_t kinds = sweep->steps->list.count ? sweep->steps->kinds.count : 1;
    for (size_t i = 0; i < kinds; i++) {
        owners[i] = tp_kind_key(sweep->inputs->causes.names, sweep->steps, i);
        owners[i].device = sweep->device;
        if (sweep->kinds[i].durations.count || sweep->kinds[i].costs.steps)
            store_kind(sweep, i, owners[i], tables);
    }
    if (sweep->moves.is_taping)
        tp_store_savings(&sweep->moves.tape, &sweep->inputs->causes, owners, kinds, tables);
    if (!sweep->steps->list.count)
        return;
    store_series(sweep, tables, steps);
    tp_store_between(&sweep->between, &sweep->inputs->causes, sweep->device, tables);
}
