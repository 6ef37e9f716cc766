// Under TPAGENT_EVERY most counters stand still between windows, which may come days apart. This keeps what
// the latest windows saw, for gauges, and estimates the GPU's time as the process goes on.
#include "converters/metrics/metrics.h"
#include "converters/trace/join.h"

static void add_unseen(void *state, const struct tp_execution *run)
{
    *(double *)state += (run->weight - 1) * (double)run->duration_ns;
}

// Weights change with all that follows a window, so a segment is weighed whole, and as if it were alone.
static double estimate_segment(struct tp_trace *trace, const struct tp_process *process,
                               struct tp_segment segment, struct tp_latest_windows *latest)
{
    struct tp_process alone = *process;
    alone.weights = (struct tp_weights){0};
    alone.memory = (struct tp_arena){0};
    alone.segments.items = &segment;
    alone.segments.count = 1;
    segment.process = &alone;
    segment.resume_at = 0;
    // Only a segment's first join warns.
    segment.joined = true;
    double unseen_ns = 0;
    tp_join_process(trace, &alone, &(struct tp_consumer){.execution = add_unseen}, &unseen_ns);
    double rest_ns = (double)alone.weights.rest_ns;
    if (!alone.weights.has_samples)
        unseen_ns = latest->kernel_share * rest_ns;
    else if (rest_ns > 0)
        latest->kernel_share = unseen_ns / rest_ns;
    free(alone.weights.list.items);
    tp_arena_release(&alone.memory);
    return unseen_ns;
}

// Adds the time of the kernels that ran between windows since the last call.
static void estimate_between_windows(struct tp_trace *trace, const struct tp_process *process,
                                     struct tp_latest_windows *latest, double values[TP_COUNTERS])
{
    double counted_ns = values[TP_COUNTER_ESTIMATED_NS] - values[TP_COUNTER_GPU_NS];
    TP_EACH(segment, process->segments) {
        if (segment->resume_at >= segment->size)
            continue;
        double unseen_ns = estimate_segment(trace, process, *segment, latest);
        // What was read before has been counted, whether or not its figure is at hand.
        if (latest->segments != segment->sequence + UINT64_C(1))
            latest->unseen_ns = segment->resume_at ? TP_MIN(unseen_ns, counted_ns) : 0;
        latest->segments = segment->sequence + UINT64_C(1);
        // A counter cannot fall, so it waits for an estimate that was too high to come true.
        values[TP_COUNTER_ESTIMATED_NS] += TP_MAX(unseen_ns - latest->unseen_ns, 0.0);
        latest->unseen_ns = TP_MAX(latest->unseen_ns, unseen_ns);
    }
}

void tp_count_windows(struct tp_trace *trace, const struct tp_process *process,
                      struct tp_counted_process *entry, const double before[TP_COUNTERS])
{
    struct tp_latest_windows *latest = &entry->windows;
    estimate_between_windows(trace, process, latest, entry->from_trace.values);
    if (process->totals->windows != latest->number) {
        memmove(latest->values + 1, latest->values, sizeof latest->values - sizeof *latest->values);
        memset(latest->values, 0, sizeof *latest->values);
        latest->number = process->totals->windows;
    }
    for (size_t i = 0; i < TP_COUNTERS; i++)
        latest->values[0][i] += entry->from_trace.values[i] - before[i];
    // The GPU idles through most of a start-up, which says nothing of the hours after it.
    if (latest->number == 1)
        latest->values[0][TP_COUNTER_BUSY_NS] = latest->values[0][TP_COUNTER_IDLE_NS] = 0;
    if (process->end)
        *latest = (struct tp_latest_windows){0};
}
