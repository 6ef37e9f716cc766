#include "agent/writer/events.h"

#include "agent/core/losses.h"
#include "agent/writer/batch.h"
#include "agent/writer/states.h"

void tp_write_transfer(const struct tp_gpu_event *transfer)
{
    if (!tp_was_recording_at(transfer->start_ns ? transfer->start_ns : tp_now()))
        return;
    if (transfer->start_ns && transfer->end_ns >= transfer->start_ns)
        tp_batch_add_transfers(&(struct tp_transfer_row){.kind = transfer->transfer_kind,
                                                         .start_ns = transfer->start_ns,
                                                         .duration_ns = transfer->end_ns - transfer->start_ns,
                                                         .bytes = transfer->bytes,
                                                         .device = transfer->device,
                                                         .stream = transfer->stream,
                                                         .graph = transfer->graph});
    else
        tp_add_relaxed(&tp_lost.transfers, 1);
}
