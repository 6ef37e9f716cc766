// Counts a process's time without work once, and as it passes. A server may wait for days, and the mark with
// which that began is soon further back than a call reads. So the state says that it still waits.
#include "converters/metrics/metrics.h"
#include "converters/trace/segment_reader.h"

// Between windows the agent may hold marks back for a moment, and they then wait for a frame.
#define HELD_MARK_NS (2 * (uint64_t)TP_NS_PER_SECOND)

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

struct tp_period tp_rest_of_the_wait(const struct tp_process *process, uint64_t since_ns)
{
    static const struct tp_consumer consumer = {
        .frame = note_frame, .launch = note_launch, .step_mark = note_mark};
    struct tp_period wait = {since_ns, process->last_frame_ns};
    TP_EACH(segment, process->segments)
        tp_peek_at_segment(segment, &consumer, &wait);
    return wait;
}

uint64_t tp_marked_until_ns(const struct tp_process *process)
{
    return process->last_frame_ns -
           (tp_is_windowed(process->header) ? TP_MIN(process->last_frame_ns, HELD_MARK_NS) : 0);
}

// Returns whether that wait goes on. Its part after known_ns is then left to a later call.
static bool add_new_part(struct tp_periods *news, struct tp_counted_process *entry, struct tp_period period,
                         const struct tp_process *process, uint64_t known_ns)
{
    bool goes_on = period.end_ns >= process->last_frame_ns;
    uint64_t start_ns = TP_MAX(period.start_ns, entry->no_work_until_ns);
    uint64_t end_ns = TP_MAX(start_ns, goes_on ? TP_MIN(period.end_ns, known_ns) : period.end_ns);
    if (start_ns < end_ns)
        tp_periods_add(news, start_ns, end_ns);
    entry->no_work_until_ns = end_ns;
    return goes_on;
}

static void add_omitted_wait(void *ns, const struct tp_step_mark *mark)
{
    *(uint64_t *)ns += mark->omitted_no_work_ns;
}

// The waits that are not listed. After a first call, they are those of the new frames' omitted marks.
static uint64_t new_dropped_ns(const struct tp_process *process, const struct tp_counted_process *entry)
{
    if (!entry->bookmarks.count || !process->steps.no_work.dropped_ns)
        return process->steps.no_work.dropped_ns;
    uint64_t ns = 0;
    TP_EACH(segment, process->segments)
        tp_peek_at_segment(segment, &(const struct tp_consumer){.step_mark = add_omitted_wait}, &ns);
    return ns;
}

void tp_keep_new_time_without_work(struct tp_process *process, struct tp_counted_process *entry, bool is_over)
{
    struct tp_periods news = {.dropped_ns = new_dropped_ns(process, entry)};
    uint64_t known_ns = is_over ? process->last_frame_ns : tp_marked_until_ns(process);
    bool waits =
        entry->status.without_work &&
        add_new_part(&news, entry, tp_rest_of_the_wait(process, entry->no_work_until_ns), process, known_ns);
    TP_EACH(period, process->steps.no_work.list)
        waits |= add_new_part(&news, entry, *period, process, known_ns);
    free(process->steps.no_work.list.items);
    process->steps.no_work = news;
    entry->status.without_work = waits;
}
