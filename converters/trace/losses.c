// What a trace lacks, and the warnings that say so.
#include "converters/trace/trace.h"

double tp_process_coverage(const struct tp_process *process)
{
    const Tpagent__Totals *totals = process->totals;
    return totals->recording_ns < totals->elapsed_ns
               ? (double)totals->recording_ns / (double)totals->elapsed_ns
               : 1;
}

static void warn_of_endings(const struct tp_trace *trace)
{
    const struct tp_process *example = NULL;
    size_t unended = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const struct tp_process *process = trace->processes.items[i];
        if (*process->totals->device_fault)
            tp_warn("process %s had the device fault %s", process->header->process,
                    process->totals->device_fault);
        if (!process->end && !unended++)
            example = process;
    }
    if (unended == 1)
        tp_warn("process %s did not end cleanly: it was killed or is still running",
                example->header->process);
    else if (example)
        tp_warn("%zu processes, such as %s, did not end cleanly: they were killed or are still running",
                unended, example->header->process);
}

static void warn_of_count(uint64_t count, const char *what)
{
    if (count)
        tp_warn("%s: %" PRIu64, what, count);
}

void tp_trace_warn_of_losses(const struct tp_trace *trace)
{
    struct tp_losses losses = {0};
    uint64_t selected = 0;
    Tpagent__Totals sum = TPAGENT__TOTALS__INIT;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const struct tp_process *process = trace->processes.items[i];
        TP_EACH(segment, process->segments)
            selected += segment->selected_rows;
        losses.executions += process->losses.executions;
        losses.dropped += process->losses.dropped;
        losses.untimed += process->losses.untimed;
        losses.skipped += process->losses.skipped;
        losses.unfinished += process->losses.unfinished;
        sum.lost_contexts += process->totals->lost_contexts;
        sum.lost_transfers += process->totals->lost_transfers;
        sum.lost_spans += process->totals->lost_spans;
        sum.lost_blobs += process->totals->lost_blobs;
        sum.recording_ns += process->totals->recording_ns;
        sum.elapsed_ns += process->totals->elapsed_ns;
    }
    warn_of_endings(trace);
    warn_of_count(losses.dropped, "kernel runs that were dropped, deleted or damaged");
    warn_of_count(losses.untimed, "kernel runs without GPU times");
    warn_of_count(losses.skipped, "kernel runs launched while recording was off");
    warn_of_count(losses.unfinished, "launches still unfinished where the trace stops");
    warn_of_count(sum.lost_contexts, "launch contexts that were lost");
    warn_of_count(sum.lost_transfers, "copies and memsets that were lost");
    warn_of_count(sum.lost_spans, "NVTX ranges that were lost");
    warn_of_count(sum.lost_blobs, "IR and source files that were lost");
    double coverage = sum.elapsed_ns ? (double)sum.recording_ns / (double)sum.elapsed_ns : 1;
    if (coverage < 0.9995)
        tp_warn("coverage is %.1f%%: recording was off for the rest of the time", 100 * coverage);
    uint64_t rows = losses.executions + losses.untimed;
    if (!rows)
        tp_warn("the trace holds no kernel run");
    else if (!selected)
        tp_warn("the selection matches none of the %" PRIu64 " kernel runs", rows);
}
