#include "converters/trace/join.h"

#include "common/clock.h"
#include "converters/trace/segment_reader.h"
#include "converters/trace/weighing.h"
#include "converters/util/parallel.h"
#include "converters/util/progress.h"

static void count_losses(struct tp_process *process)
{
    const Tpagent__Totals *totals = process->totals;
    uint64_t rows = 0, untimed = 0;
    for (size_t i = 0; i < process->segments.count; i++) {
        rows += process->segments.items[i].rows;
        untimed += process->segments.items[i].untimed_rows;
    }
    uint64_t missing = totals->runs > rows ? totals->runs - rows : 0;
    process->losses = (struct tp_losses){
        .executions = rows - untimed,
        .untimed = untimed,
        .dropped = missing + totals->cupti_dropped + totals->overflow_runs + totals->unreported_runs,
        .skipped = totals->skipped_runs,
        .unfinished = process->end ? 0 : process->segments.items[process->segments.count - 1].open_launches,
    };
}

void tp_join_process(struct tp_trace *trace, struct tp_process *process, const struct tp_consumer *consumer,
                     void *state)
{
    tp_weigh_windows(process);
    for (size_t i = 0; i < process->segments.count; i++)
        tp_read_segment(trace, &process->segments.items[i], consumer, state);
    count_losses(process);
}

size_t tp_join_thread_count(const struct tp_trace *trace)
{
    size_t segments = 0;
    for (size_t i = 0; i < trace->processes.count; i++)
        segments += trace->processes.items[i]->segments.count;
    size_t cores = tp_core_count();
    return segments ? TP_MIN(segments, cores) : 1;
}

struct parallel_join {
    struct tp_trace *trace;
    const struct tp_consumer *consumer;
    void *const *states;
    TP_ARRAY(struct tp_segment *) segments;
};

static void read_one(void *context, size_t job, size_t worker)
{
    struct parallel_join *join = context;
    tp_read_segment(join->trace, join->segments.items[job], join->consumer, join->states[worker]);
}

void tp_join_parallel(struct tp_trace *trace, const struct tp_consumer *consumer, void *const *states,
                      size_t state_count)
{
    struct parallel_join join = {.trace = trace, .consumer = consumer, .states = states};
    for (size_t p = 0; p < trace->processes.count; p++) {
        struct tp_process *process = trace->processes.items[p];
        for (size_t i = 0; i < process->segments.count; i++)
            TP_PUSH(join.segments, &process->segments.items[i]);
    }
    tp_weigh_all_windows(trace);
    tp_progress_begin("Reading the trace", tp_trace_bytes(trace));
    tp_parallel_for(join.segments.count, state_count, read_one, &join);
    tp_progress_end();
    free(join.segments.items);
    for (size_t p = 0; p < trace->processes.count; p++)
        count_losses(trace->processes.items[p]);
}

void tp_join(struct tp_trace *trace, const struct tp_consumer *consumer, void *state)
{
    tp_join_parallel(trace, consumer, &state, 1);
}
