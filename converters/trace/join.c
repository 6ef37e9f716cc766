#include "converters/trace/join.h"

#include "converters/trace/segment_reader.h"
#include "converters/util/parallel.h"
#include "converters/util/progress.h"

void tp_join_process(struct tp_trace *trace, struct tp_process *process, const struct tp_consumer *consumer,
                     void *state)
{
    tp_weigh_windows(process);
    uint64_t rows = 0, untimed = 0;
    TP_EACH(segment, process->segments) {
        tp_read_segment(trace, segment, consumer, state);
        rows += segment->rows;
        untimed += segment->untimed_rows;
    }
    const Tpagent__Totals *totals = process->totals;
    uint64_t missing = totals->runs > rows ? totals->runs - rows : 0;
    process->losses = (struct tp_losses){
        .executions = rows - untimed,
        .untimed = untimed,
        .dropped = missing + totals->cupti_dropped + totals->overflow_runs + totals->unreported_runs,
        .skipped = totals->skipped_runs,
        .unfinished = process->end ? 0 : process->segments.items[process->segments.count - 1].open_launches,
    };
}

static void weigh_one(void *context, size_t job)
{
    tp_weigh_windows(((struct tp_trace *)context)->processes.items[job]);
}

void tp_join(struct tp_trace *trace, const struct tp_consumer *consumer, void *state)
{
    tp_parallel_for(trace->processes.count, weigh_one, trace);
    tp_progress_begin("Reading the trace", tp_trace_bytes(trace));
    TP_EACH(process, trace->processes)
        tp_join_process(trace, *process, consumer, state);
    tp_progress_end();
}
