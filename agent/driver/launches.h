// The launch path. A launch is recorded when its call returns: by then the GPU has its work, and the result
// and any capture are known. For a kernel and call site seen before it does not wait for the writer.
// docs/architecture.md lists the few locks that it may take.
#pragma once

#include "agent/driver/launch_record.h"

// The pointers are the program's, and hold until its call returns.
struct tp_launch_call {
    // What the call itself says: the API, the handles and the shape.
    struct tp_site_fields site;
    struct tp_parameter_source parameters;
    const CUlaunchAttribute *attributes;
    unsigned attribute_count;
    // May be NULL.
    const char *name;
    uint32_t correlation;
    CUresult result;
};

void tp_launch_begin(struct tp_thread *thread, uint32_t correlation);
void tp_launch_end(struct tp_thread *thread, const struct tp_launch_call *launch);

// Whether a graph replay has been recorded since the last call. From any thread.
bool tp_take_recorded_replays(void);

// The time in the record of this thread's last launch or capture. 0 if it has none, or at a second call.
uint64_t tp_take_last_launch(struct tp_thread *thread);
// Rises with each of this thread's launches and captures, recorded or not.
uint64_t tp_launches_seen(struct tp_thread *thread);
