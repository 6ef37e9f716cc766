#include "converters/collect/sweep.h"

#include "converters/collect/step_time.h"
#include "converters/trace/trace.h"

struct tp_sweep {
    struct tp_sweep_inputs *inputs;
    const struct tp_steps *steps;
    struct tp_book book;
    struct tp_idle idle;
    struct tp_gpu_ledger ledger;

    // All time before now_ns has its entry.
    bool started;
    uint64_t now_ns;
    // For each entry but idle: the end of the work that has started, and the blame of that work.
    uint64_t until_ns[TP_ENTRY_IDLE];
    uint32_t blames[TP_ENTRY_IDLE];
    // 2 * N is the time before the listed step N, and 2 * N + 1 that step. It ends at host_end_ns on the
    // host.
    size_t stretch;
    uint64_t host_end_ns;
    struct tp_slow_step open;
    uint64_t hidden_ns;
};

bool tp_selects_step(const struct tp_selection *selection, const struct tp_process *process,
                     const struct tp_step *step)
{
    return tp_selects_time(selection, process, step->start_ns) &&
           tp_selects_time(selection, process, step->end_ns - 1);
}

static void enter(struct tp_sweep *sweep, size_t stretch)
{
    const struct tp_step *step =
        stretch / 2 < sweep->steps->list.count ? &sweep->steps->list.items[stretch / 2] : NULL;
    sweep->stretch = stretch;
    sweep->hidden_ns = 0;
    sweep->host_end_ns = !step ? UINT64_MAX : stretch % 2 ? step->end_ns : step->start_ns;
    uint64_t first_ns = sweep->inputs->process->totals->first_run_ns;
    sweep->open = (struct tp_slow_step){.number = step ? step->number : 0,
                                        .start_ns = sweep->now_ns - TP_MIN(sweep->now_ns, first_ns)};
}

struct tp_sweep *tp_sweep_new(struct tp_sweep_inputs *inputs, uint32_t device)
{
    struct tp_sweep *sweep = tp_alloc(1, sizeof *sweep);
    sweep->inputs = inputs;
    sweep->steps = &inputs->process->steps;
    sweep->idle = (struct tp_idle){.blames = &inputs->blames,
                                   .log = &inputs->log,
                                   .book = &sweep->book,
                                   .header = inputs->process->header};
    sweep->ledger.device = device;
    enter(sweep, 0);
    return sweep;
}

void tp_sweep_free(struct tp_sweep *sweep)
{
    if (!sweep)
        return;
    tp_book_release(&sweep->book);
    tp_idle_release(&sweep->idle);
    free(sweep);
}

// step is NULL for a whole run.
static void keep_open(struct tp_sweep *sweep, const struct tp_step *step)
{
    uint32_t weight = step ? step->weight : 1;
    sweep->ledger.accounted += step ? weight : 0;
    sweep->ledger.runs += weight * sweep->open.runs;
    sweep->ledger.hidden_ns += weight * sweep->hidden_ns;
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        sweep->ledger.ns[entry] += weight * sweep->open.ns[entry];
    tp_book_keep(&sweep->book, step ? &sweep->open : NULL, weight);
}

// swept is false if the GPU's work before or after the stretch is not known.
static void leave(struct tp_sweep *sweep, bool swept)
{
    const struct tp_steps *steps = sweep->steps;
    const struct tp_step *step = sweep->stretch % 2 ? &steps->list.items[sweep->stretch / 2] : NULL;
    const struct tp_sweep_inputs *inputs = sweep->inputs;
    if (step && tp_selects_step(inputs->selection, inputs->process, step)) {
        const struct tp_slow_step *ledger = swept && step->observed ? &sweep->open : NULL;
        if (inputs->watcher.step)
            inputs->watcher.step(inputs->watcher.state, step, sweep->ledger.device, ledger);
        struct tp_step_time time = tp_time_step(steps, step, ledger);
        if (time.is_interlude || time.in_step_time)
            tp_stats_add_times(time.is_interlude ? &sweep->ledger.interludes : &sweep->ledger.durations,
                               time.ns, step->weight);
        if (time.in_ledger)
            keep_open(sweep, step);
    }
    tp_book_discard(&sweep->book);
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
            tp_book_extend(&sweep->book, sweep->blames[entry], end_ns - sweep->now_ns);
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
        sweep->open.ns[TP_ENTRY_IDLE] += time_ns - sweep->now_ns;
        tp_idle_explain(&sweep->idle, sweep->now_ns, time_ns, next);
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

static void cross_boundaries(struct tp_sweep *sweep, const struct tp_work *work)
{
    uint64_t gap_ns = work->start_ns - TP_MIN(sweep->now_ns, work->start_ns);
    // A copy beside running kernels fetches ahead. The host may be steps ahead of work whose launch was lost.
    if ((work->entry == TP_ENTRY_COPY && !gap_ns) || (!work->launched_ns && gap_ns < TP_SHORT_GAP_NS))
        return;
    Tpagent__StepSource source = sweep->steps->source;
    bool begins_at_launch = source == TPAGENT__STEP_SOURCE__STEP_SOURCE_LAUNCHES ||
                            source == TPAGENT__STEP_SOURCE__STEP_SOURCE_REPLAYS;
    uint64_t launched_ns = work->launched_ns ? work->launched_ns : work->start_ns;
    while (sweep->host_end_ns <= launched_ns && sweep->host_end_ns != UINT64_MAX) {
        // The gap before such a launch stays in one piece.
        bool whole = begins_at_launch && sweep->host_end_ns == launched_ns;
        idle_until(sweep, whole ? work->start_ns : TP_MIN(sweep->host_end_ns, work->start_ns), work);
        leave(sweep, true);
    }
}

void tp_sweep_add(struct tp_sweep *sweep, const struct tp_work *work)
{
    if (!sweep->started)
        start(sweep, work);
    run_until(sweep, work->start_ns);
    if (sweep->host_end_ns <= (work->launched_ns ? work->launched_ns : work->start_ns))
        cross_boundaries(sweep, work);
    idle_until(sweep, work->start_ns, work);
    if (work->end_ns > sweep->until_ns[work->entry]) {
        sweep->until_ns[work->entry] = work->end_ns;
        sweep->blames[work->entry] = work->blame;
    }
    sweep->open.runs += work->entry != TP_ENTRY_COPY;
    sweep->open.trials += work->autotuning;
    sweep->book.event++;
    uint64_t compute_ns = work->entry == TP_ENTRY_COMPUTE ? work->end_ns - work->start_ns : 0;
    tp_book_charge(&sweep->book, work->blame, compute_ns)->open.bytes += work->bytes;
    tp_idle_note(&sweep->idle, work);
}

uint64_t tp_sweep_pause(struct tp_sweep *sweep)
{
    sweep->idle.next_call = 0;
    return sweep->now_ns;
}

struct tp_gpu_ledger tp_sweep_finish(struct tp_sweep *sweep, struct tp_names *names)
{
    run_until(sweep, UINT64_MAX);
    if (!sweep->steps->list.count) {
        keep_open(sweep, NULL);
    } else if (sweep->stretch % 2 && sweep->inputs->process->end) {
        struct tp_work after = {.launched_ns = sweep->host_end_ns, .origin = sweep->idle.last.origin};
        idle_until(sweep, sweep->host_end_ns, &after);
        leave(sweep, true);
    }
    while (sweep->stretch / 2 < sweep->steps->list.count)
        leave(sweep, false);
    sweep->ledger.charges = tp_book_charges(&sweep->book, &sweep->inputs->blames, names);
    tp_book_slowest(&sweep->book, &sweep->inputs->blames, names, &sweep->ledger);
    return sweep->ledger;
}
