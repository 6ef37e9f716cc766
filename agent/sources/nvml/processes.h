// Who else uses a GPU. For one thread.
#pragma once

#include "agent/sources/nvml/api.h"

// The other processes with a compute context on the device. -1 unless NVML is known to have listed them all.
int64_t tp_count_other_processes(const struct tp_nvml *nvml, void *device);
