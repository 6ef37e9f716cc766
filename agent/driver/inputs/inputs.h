// The tensors collector: what the first launches of each Triton kernel are given. For the launching thread.
#pragma once

#include "agent/core/thread.h"
#include "agent/driver/inputs/copies.h"

// Before the driver has the launch. It waits for the stream's earlier work.
void tp_inputs_read(struct tp_thread *thread, const struct tp_coming_launch *launch);
// When that call returns. launch_ns is its time in the trace, or 0 if it was not recorded.
void tp_inputs_send(struct tp_thread *thread, uint64_t launch_ns);
