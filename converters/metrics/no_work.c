// Counts a process's time without work once, and as it passes. A server may wait for days, and the mark with
// which that began is soon further back than a call reads. So the state says that it still waits.
#include "converters/metrics/metrics.h"
#include "converters/trace/segment_reader.h"

static void end_at(struct tp_period *wait, uint64_t time_ns)
{
    if (time_ns >= wait->start_ns)
        wait->end_ns = TP_MIN(wait->end_ns, time_ns);
}

static void note_launch(void *wait, struct tp_launch *launch)
{
    end_at(wait, launch->time_ns);
}

static void note_mark(void *state, const struct tp_step_mark *mark)
{
    struct tp_period *wait = state;
    // A mark can reach the trace a frame late.
    if (mark->kind != TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_NO_WORK)
        end_at(wait, TP_MAX(mark->start_ns, wait->start_ns));
}

// In other states, work would leave no mark.
static void note_frame(void *wait, const Tpagent__Frame *frame)
{
    TP_EACH_OF(change, frame, state_changes)
        if (change->state != TPAGENT__STATE__STATE_RECORDING &&
            change->state != TPAGENT__STATE__STATE_BETWEEN_WINDOWS)
            end_at(wait, change->time_ns);
}

// From the end of the last call to the first sign of work.
static struct tp_period rest_of_the_wait(const struct tp_process *process, uint64_t since_ns)
{
    static const struct tp_consumer consumer = {
        .frame = note_frame, .launch = note_launch, .step_mark = note_mark};
    struct tp_period wait = {since_ns, process->last_frame_ns};
    TP_EACH(segment, process->segments)
        tp_peek_at_segment(segment, &consumer, &wait);
    return wait;
}

static void add_new_part(struct tp_periods *news, struct tp_counted_process *entry, struct tp_period period)
{
    uint64_t start_ns = TP_MAX(period.start_ns, entry->no_work_until_ns);
    if (start_ns >= period.end_ns)
        return;
    tp_periods_add(news, start_ns, period.end_ns);
    entry->no_work_until_ns = period.end_ns;
}

void tp_keep_new_time_without_work(struct tp_process *process, struct tp_counted_process *entry)
{
    struct tp_periods news = {0};
    if (entry->status.without_work)
        add_new_part(&news, entry, rest_of_the_wait(process, entry->no_work_until_ns));
    TP_EACH(period, process->steps.no_work.list)
        add_new_part(&news, entry, *period);
    free(process->steps.no_work.list.items);
    process->steps.no_work = news;
    entry->status.without_work = entry->no_work_until_ns && entry->no_work_until_ns >= process->last_frame_ns;
}
