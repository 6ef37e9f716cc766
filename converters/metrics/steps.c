// Counts each step of a growing trace once. A step can be longer than the time between two calls, and it
// takes several to find them, so each call looks for steps from some way before its bookmarks.
#include "converters/collect/timeline.h"
#include "converters/knowledge/step_kinds.h"
#include "converters/metrics/metrics.h"
#include "converters/query/lateness.h"
#include "converters/steps/step_finder.h"
#include "converters/trace/segment_reader.h"
#include "converters/trace/stacks.h"

enum {
    STEPS_READ_AGAIN = 12,
    LEAST_BYTES_READ_AGAIN = 16 << 10,
};

static uint64_t unread_bytes(const struct tp_process *process)
{
    uint64_t bytes = 0;
    TP_EACH(segment, process->segments)
        bytes += segment->size - TP_MIN(segment->resume_at, segment->size);
    return bytes;
}

// Has the process resume that many bytes before its bookmarks.
static void resume(struct tp_process *process, struct tp_counted_process *entry, uint64_t earlier)
{
    for (size_t i = process->segments.count; i-- > 0;) {
        struct tp_segment *segment = &process->segments.items[i];
        const struct tp_bookmark *bookmark = tp_bookmark_of(entry, segment->sequence);
        uint64_t offset = bookmark ? bookmark->offset : 0;
        segment->resume_at = offset - TP_MIN(offset, earlier);
        earlier -= TP_MIN(offset, earlier);
    }
}

static const char *label_of(const struct tp_step_kind *kind)
{
    return tp_temporary(tp_metric_label(kind->name));
}

static double counted_ns(const struct tp_counted_process *entry, const char *kind)
{
    const double *tallies = tp_map_get_text(&entry->from_trace.series[TP_SERIES_KINDS], kind);
    return tallies ? tallies[TP_TALLY_NS] : 0;
}

// A call may see nothing but an evaluation, which must not pass for the main loop. So one that had marks
// yields only to better marks, or to a loop that would lead over all calls.
static void keep_main_loop(struct tp_steps *steps, struct tp_counted_process *entry)
{
    const char *found = NULL, *known = entry->main_kind;
    TP_EACH(kind, steps->kinds)
        found = found || kind->beside ? found : label_of(kind);
    if (!found || !steps->list.count)
        return;
    bool yields = !known || entry->main_source < TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER ||
                  steps->source > entry->main_source ||
                  tp_kind_leads(found, counted_ns(entry, found), known, counted_ns(entry, known));
    if (yields) {
        entry->main_kind = found;
        entry->main_source = steps->source;
    } else if (!tp_kinds_share_a_loop(found, known)) {
        TP_EACH(kind, steps->kinds)
            kind->beside = !tp_kinds_share_a_loop(label_of(kind), known);
    }
}

// The slot keeps the stack's sign, or a blank one.
static bool is_start_up(struct tp_stack *stack)
{
    static const struct tp_frame_sign none;
    for (size_t i = 0; !stack->slot && i < stack->depth; i++)
        stack->slot = (void *)tp_location_sign(TP_FRAME_START_UP, stack->locations[i]);
    stack->slot = stack->slot ? stack->slot : (void *)&none;
    return stack->slot != &none;
}

static void note_start_up(void *state, struct tp_launch *launch)
{
    uint64_t *until_ns = state;
    if (launch->site && launch->site->python_stack && is_start_up(launch->site->python_stack))
        *until_ns = TP_MAX(*until_ns, launch->time_ns);
}

// Until a server marks its first batch, the loops of its start-up are all that repeats.
static void pass_over_start_up(struct tp_process *process, struct tp_counted_process *entry)
{
    if (!process->steps.list.count || process->steps.source >= TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER)
        return;
    uint64_t until_ns = 0;
    TP_EACH(segment, process->segments)
        tp_peek_at_segment(segment, &(const struct tp_consumer){.launch = note_start_up}, &until_ns);
    TP_EACH(step, process->steps.list) {
        if (step->start_ns > until_ns)
            break;
        step->warm_up = true;
        entry->steps_until_ns = TP_MAX(entry->steps_until_ns, step->start_ns + 1);
    }
}

// Omitted steps give their weight to those that follow them. If a call ended among these, its last step took
// all that was left, so the others must not bring it again. Numbers count omitted steps too.
static void shed_counted_weight(struct tp_steps *steps, uint32_t last_counted)
{
    if (!steps->list.count)
        return;
    int64_t surplus = (int64_t)last_counted - steps->list.items[steps->list.count - 1].number;
    TP_EACH(step, steps->list)
        surplus += step->weight;
    TP_EACH(step, steps->list) {
        uint32_t shed = (uint32_t)TP_MAX(TP_MIN(surplus, (int64_t)step->weight - 1), (int64_t)0);
        step->weight -= shed;
        surplus -= shed;
    }
}

static void drop_counted_steps(struct tp_steps *steps, uint64_t until_ns)
{
    size_t counted;
    TP_FIRST_WHERE(counted, steps->overlapping.count, steps->overlapping.items[counted].start_ns >= until_ns);
    TP_DROP_FIRST(steps->overlapping, counted);
    TP_FIRST_WHERE(counted, steps->list.count, steps->list.items[counted].start_ns >= until_ns);
    if (!counted)
        return;
    uint32_t last_counted = steps->list.items[counted - 1].number;
    TP_DROP_FIRST(steps->list, counted);
    shed_counted_weight(steps, last_counted);
}

void tp_find_new_steps(struct tp_trace *trace, struct tp_process *process, struct tp_counted_process *entry,
                       int64_t now, struct tp_summary *pieces)
{
    resume(process, entry, 0);
    bool is_over = tp_life_is_over(process, now);
    // Its last seconds wait for news that never comes.
    bool was_killed =
        is_over && !process->end && process->header->start_ns + entry->life.until_ns < process->last_frame_ns;
    entry->life.needed_bytes = entry->step_overlap_bytes;
    if (!unread_bytes(process) && !was_killed)
        return;
    resume(process, entry, entry->step_overlap_bytes);
    tp_find_steps(trace, process);
    pass_over_start_up(process, entry);
    struct tp_steps *steps = &process->steps;
    keep_main_loop(steps, entry);
    if (tp_selection_is_partial(&trace->selection))
        entry->life =
            (struct tp_divided_life){process->last_frame_ns - process->header->start_ns, .has_started = true};
    else
        tp_divide_new_time(process, entry, now, pieces);
    resume(process, entry, 0);
    drop_counted_steps(steps, entry->steps_until_ns);
    tp_keep_new_time_without_work(process, entry, is_over);
    // A call may bring a window and nothing else, and without a timed step its ledger would be lost.
    tp_steps_time_the_slowed_if_alone(steps);
}

// A step whose kernels have not all been written yet has no ledger, and waits for the next call.
static void note_step(void *state, const struct tp_step *step, uint32_t device,
                      const struct tp_step_ledger *ledger)
{
    (void)device;
    struct tp_counted_process *entry = state;
    if (ledger || !step->observed)
        entry->steps_until_ns = TP_MAX(entry->steps_until_ns, step->end_ns);
}

static void update_status(struct tp_live_status *status, const struct tp_process *process,
                          struct tp_process_summary *news)
{
    const Tpagent__Hang *hang = news->job ? news->job->hang : NULL;
    size_t steps = process->steps.list.count;
    uint64_t step_ns = steps ? process->steps.list.items[steps - 1].end_ns : 0;
    if (steps)
        status->hides_steps = process->header->every_ns && !process->steps.are_marked;
    if (hang) {
        status->stalled = hang->since_ns && !status->without_work;
        step_ns = TP_MAX(step_ns, hang->last_step_ns);
        // It may have stepped on unseen until it stalled.
        step_ns = status->hides_steps ? TP_MAX(step_ns, hang->since_ns) : step_ns;
    }
    if (step_ns)
        status->last_step = fmax(status->last_step, (double)tp_wall_ns(process, step_ns) / TP_NS_PER_SECOND);
    struct tp_member member = tp_measure_member(news);
    status->rank = process->header->rank;
    if (tp_may_be_late(&member))
        status->own_step = member.usual_own_ns / TP_NS_PER_SECOND;
    if (news->ended)
        *status = (struct tp_live_status){0};
}

void tp_sweep_new_steps(const struct tp_trace *trace, struct tp_process *process,
                        struct tp_counted_process *entry, struct tp_names *names,
                        struct tp_process_summary *news)
{
    if (news->sought_steps && process->steps.list.count) {
        resume(process, entry, entry->step_overlap_bytes);
        tp_sweep_process(process, &trace->selection, (struct tp_step_watcher){note_step, entry}, names, news);
        resume(process, entry, 0);
    }
    // It grows with the trace until it holds enough steps.
    uint64_t bytes = entry->step_overlap_bytes + unread_bytes(process);
    uint64_t found = process->steps.warm_up_count + process->steps.steady_count;
    if (found >= STEPS_READ_AGAIN)
        bytes = TP_MAX(bytes / found * STEPS_READ_AGAIN, (uint64_t)LEAST_BYTES_READ_AGAIN);
    entry->step_overlap_bytes =
        TP_MAX(TP_MIN(bytes, (uint64_t)TP_MOST_BYTES_READ_AGAIN), entry->life.needed_bytes);
    update_status(&entry->status, process, news);
}
