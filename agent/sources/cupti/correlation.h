// CUPTI gives each call an id, and puts it in the records of the work that the call started. It counts from 1
// again after every detach, while the writer still remembers older calls by theirs. So ours count on.
#pragma once

#include "agent/core/base.h"

// Moved by the finalizer.
extern _Atomic uint32_t tp_correlation_offset;

// 0 stands for no call. From any thread.
static inline uint32_t tp_correlation(uint32_t cupti_id)
{
    return cupti_id ? cupti_id + tp_load_relaxed(&tp_correlation_offset) : 0;
}
