// Tells a GPU at work from one that is idle or stuck, with no CUPTI. The reading takes about 20 us.
#pragma once

#include "agent/core/progress.h"
#include "agent/sources/nvml/api.h"

// With is_shared, other processes are known to use the device.
enum tp_gpu_activity tp_read_gpu_activity(const struct tp_nvml *nvml, void *device, bool is_shared);
// Publishes that of all the process's devices. For NVML's thread.
void tp_note_gpu_activity(enum tp_gpu_activity activity, uint64_t now_ns);
