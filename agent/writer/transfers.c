#include "agent/writer/events.h"

#include "agent/core/hash_table.h"
#include "agent/core/losses.h"
#include "agent/writer/batch.h"
#include "agent/writer/dictionary.h"
#include "agent/writer/states.h"

enum {
    // The GPU's record follows its call by less than half a second, so this serves 30,000 calls a second.
    KEPT_CALLS = 1 << 14,
};

// The latest calls that may start transfers. One call can start several or none, so they leave only by age.
static struct {
    struct tp_call_record ring[KEPT_CALLS];
    size_t count;
    struct tp_hash_table by_correlation;
} calls;

void tp_expect_transfers(const struct tp_call_record *call)
{
    struct tp_call_record *oldest = &calls.ring[calls.count++ % KEPT_CALLS];
    if (tp_hash_table_get(&calls.by_correlation, oldest->correlation) == oldest)
        tp_hash_table_remove(&calls.by_correlation, oldest->correlation);
    *oldest = *call;
    if (!tp_hash_table_put(&calls.by_correlation, call->correlation, oldest))
        tp_add_relaxed(&tp_lost.contexts, 1);
}

static void add_call(struct tp_transfer_row *row, const struct tp_call_record *call)
{
    struct tp_context context = tp_context_of_call(call);
    row->site = tp_dictionary_id(context.site);
    row->range = tp_dictionary_id(context.range);
    row->scope = tp_dictionary_id(tp_definition(call->scope));
    // The GPU's times are converted to the host's clock, with an error of some microseconds.
    row->queued_ns = row->start_ns - tp_min(row->start_ns, call->start_ns);
}

void tp_write_transfer(const struct tp_gpu_event *transfer)
{
    if (!tp_was_recording_at(transfer->start_ns ? transfer->start_ns : tp_now()))
        return;
    if (!transfer->start_ns || transfer->end_ns < transfer->start_ns) {
        tp_add_relaxed(&tp_lost.transfers, 1);
        return;
    }
    struct tp_transfer_row row = {.kind = transfer->transfer_kind,
                                  .start_ns = transfer->start_ns,
                                  .duration_ns = transfer->end_ns - transfer->start_ns,
                                  .bytes = transfer->bytes,
                                  .further_copies = transfer->further_copies,
                                  .device = transfer->device,
                                  .stream = transfer->stream,
                                  .graph = transfer->graph,
                                  .host_memory = transfer->host_memory};
    const struct tp_call_record *call = tp_hash_table_get(&calls.by_correlation, transfer->correlation);
    if (call)
        add_call(&row, call);
    tp_batch_add_transfers(&row);
}
