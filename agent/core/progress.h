// When the program last did each kind of work. The writer keeps it up to date, and any thread may read it.
#pragma once

#include "agent/core/base.h"

struct tp_program_progress {
    // Each is 0 until the first.
    _Atomic uint64_t step_ns;
    _Atomic uint64_t collective_ns;
    // A launch, or the end of a run.
    _Atomic uint64_t launch_ns;
    // When the writer last met a new kernel, module or graph node.
    _Atomic uint64_t new_code_ns;
    // The shorter of the last two intervals between steps, so that one pause does not count.
    _Atomic uint64_t step_period_ns;
    // A bit for each device ordinal on which a kernel has run.
    _Atomic uint64_t devices;
};

extern struct tp_program_progress tp_program_progress;

// For the writer alone. Times need not be in order.
static inline void tp_note_progress(_Atomic uint64_t *latest_ns, uint64_t time_ns)
{
    if (time_ns > tp_load_relaxed(latest_ns))
        tp_store_relaxed(latest_ns, time_ns);
}

void tp_note_step(uint64_t time_ns);
// From any thread.
void tp_note_device(uint32_t device);
