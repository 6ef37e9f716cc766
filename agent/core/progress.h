// When the program last did each kind of work. Any thread may read it. The writer keeps it up to date, except
// where another is named.
#pragma once

#include "agent/core/base.h"

// What NVML says of the process's GPUs. Of several, the highest counts.
enum tp_gpu_activity {
    TP_GPU_IDLE,
    // A kernel runs all the time and moves no memory, as one does that waits for another rank.
    TP_GPU_SPINNING,
    // Also for work that may be another process's.
    TP_GPU_UNKNOWN,
    TP_GPU_WORKING,
};

struct tp_program_progress {
    // Each is 0 until the first.
    _Atomic uint64_t step_ns;
    // The latest mark says that a server waits for requests.
    atomic_bool has_no_work;
    // NCCL's source sets it back to 0 while an operator's mask hides the collectives.
    _Atomic uint64_t collective_ns;
    // A launch, or the end of a run.
    _Atomic uint64_t launch_ns;
    // When the writer last met a new kernel, module or graph node.
    _Atomic uint64_t new_code_ns;
    // The shorter of the last two intervals between steps, so that one pause does not count.
    _Atomic uint64_t step_period_ns;
    // A bit for each device ordinal on which a kernel has run.
    _Atomic uint64_t devices;
    // Some recorded launch has not had its runs yet.
    atomic_bool has_open_launches;
    // From the control thread: since when every launch would have been noticed, or 0 while CUPTI is detached.
    _Atomic uint64_t listening_since_ns;
    // When the evidence of a slow step was last written.
    _Atomic uint64_t slow_step_ns;
    // From the sampler: all the time by which it has woken far too late.
    _Atomic uint64_t sampler_delay_ns;
    // From NVML's thread: the latest activity, and when kernels were last seen to begin, end or move memory.
    _Atomic enum tp_gpu_activity gpu_activity;
    _Atomic uint64_t gpu_worked_ns;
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
void tp_note_unrecorded_launch(uint64_t time_ns);
void tp_note_device(uint32_t device);
