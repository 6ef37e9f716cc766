// Ties NCCL's operations to the kernels that hold them, and writes a row for each when its kernel has run. A
// kernel is known by the time of its launch, or in a graph of its capture.
#pragma once

#include "agent/writer/awaited_launches.h"

void tp_collectives_read_call(const struct tp_message *message);
void tp_collectives_read_launch(const struct tp_message *message);
void tp_collectives_read_planned(const struct tp_message *message);
void tp_collectives_read_group_end(const struct tp_message *message);

// For every run. origin is its launch or its capture, and launch is its launch or its replay, or NULL.
void tp_collectives_add_run(const struct tp_gpu_event *run, const struct tp_run_origin *origin,
                            const struct tp_awaited_launch *launch, bool is_timed);

// A tp_replayed_lister.
void tp_collectives_list_replayed(uint64_t key, struct tp_bytes *operations);
