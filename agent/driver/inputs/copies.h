// Copies a launch's tensors to the host. It launches no kernel and allocates nothing on the GPU. For the
// launching thread, which holds captures back meanwhile.
#pragma once

#include "agent/core/libcuda.h"

// A launch whose driver call has only just begun.
struct tp_coming_launch {
    CUcontext context;
    CUfunction function;
    CUstream stream;
    // The id under which a stream's copies will be reported.
    uint32_t (*stream_id)(CUcontext context, CUstream stream);
};

// Each returns NULL, or why it failed.
const char *tp_await_earlier_work(const struct tp_coming_launch *launch);
const char *tp_copy_from_device(const struct tp_coming_launch *launch, uint64_t address, size_t size,
                                void *to);

// From any thread. The copies on such a stream are not the program's.
bool tp_is_own_stream(uint32_t id);
void tp_own_stream_ends_with(CUcontext context);
