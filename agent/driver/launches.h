// The launch path. A launch is recorded when its call returns: by then the GPU has its work, and the result
// and any capture are known. For a kernel and call site seen before it takes no lock, allocation or system
// call.
#pragma once

#include "agent/driver/kernels.h"

void tp_on_launch_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call);

// Whether a graph replay has been recorded since the last call. From any thread.
bool tp_take_recorded_replays(void);

// Tells the writer that the calling code has just given a graph's kernel node these parameters.
// Returns the kernel, or NULL.
const struct tp_known_kernel *tp_record_node_parameters(struct tp_thread *thread, uint64_t node,
                                                        CUfunction function,
                                                        const CUDA_KERNEL_NODE_PARAMS_v1 *parameters,
                                                        bool device_updatable);
