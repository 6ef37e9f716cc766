#include "converters/query/losses.h"

// Takes up to wanted out of pool.
static uint64_t take(uint64_t *pool, uint64_t wanted)
{
    uint64_t taken = TP_MIN(wanted, *pool);
    *pool -= taken;
    return taken;
}

struct tp_loss_totals tp_summary_losses(const struct tp_summary *summary)
{
    struct tp_loss_totals losses = {0};
    TP_EACH(each, summary->processes) {
        const struct tp_process_summary *process = *each;
        const Tpagent__Totals *totals = process->totals;
        uint64_t missing = process->missing;
        losses.dropped += missing + totals->cupti_dropped + totals->overflow_runs + totals->unreported_runs;
        losses.unwritten += take(&missing, totals->unwritten_runs);
        losses.rotated += take(&missing, totals->rotated_runs);
        losses.unreadable += missing;
        losses.cupti += totals->cupti_dropped;
        losses.overflow += totals->overflow_runs;
        losses.unreported += totals->unreported_runs;
        losses.untimed += process->untimed;
        losses.skipped += totals->skipped_runs;
        losses.unfinished += process->unfinished;
        losses.contexts += totals->lost_contexts;
        losses.transfers += totals->lost_transfers;
        losses.spans += totals->lost_spans;
        losses.blobs += totals->lost_blobs;
        losses.recording_ns += totals->recording_ns;
        losses.elapsed_ns += totals->elapsed_ns;
        losses.unclean_processes += !tp_process_ended_cleanly(process);
    }
    return losses;
}

double tp_loss_coverage(const struct tp_loss_totals *losses)
{
    return losses->recording_ns < losses->elapsed_ns
               ? (double)losses->recording_ns / (double)losses->elapsed_ns
               : 1;
}

bool tp_process_ended_cleanly(const struct tp_process_summary *process)
{
    return process->ended && !process->totals->device_fault[0];
}

bool tp_process_failed(const struct tp_process_summary *process)
{
    return !tp_process_ended_cleanly(process) || process->exit_status;
}

const char *tp_process_trouble(const struct tp_process_summary *process)
{
    if (!tp_process_failed(process))
        return NULL;
    const Tpagent__Header *header = process->header;
    const char *rank = header->rank >= 0 ? tp_text(" (rank %d)", header->rank) : "";
    const char *who = tp_text("process %u on %s%s", header->pid, header->host, rank);
    if (process->totals->device_fault[0])
        return tp_text("%s did not end cleanly: device fault %s", who, process->totals->device_fault);
    return process->ended
               ? tp_text("%s exited with status %d", who, process->exit_status)
               : tp_text("%s did not end cleanly: it was killed, crashed or is still running", who);
}
