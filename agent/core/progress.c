#include "agent/core/progress.h"

struct tp_program_progress tp_program_progress = {.gpu_activity = TP_GPU_UNKNOWN};

void tp_note_step(uint64_t time_ns)
{
    static uint64_t last_interval_ns;
    uint64_t before_ns = tp_load_relaxed(&tp_program_progress.step_ns);
    if (before_ns && time_ns > before_ns) {
        tp_store_relaxed(&tp_program_progress.step_period_ns, tp_min(last_interval_ns, time_ns - before_ns));
        last_interval_ns = time_ns - before_ns;
    }
    tp_note_progress(&tp_program_progress.step_ns, time_ns);
}

void tp_note_unrecorded_launch(uint64_t time_ns)
{
    // Seldom, so that launching threads do not fight over the cache line.
    if (time_ns > tp_load_relaxed(&tp_program_progress.launch_ns) + TP_MILLISECOND)
        tp_store_relaxed(&tp_program_progress.launch_ns, time_ns);
}

void tp_note_device(uint32_t device)
{
    uint64_t devices = tp_load_relaxed(&tp_program_progress.devices);
    if (device < 64 && !(devices >> device & 1))
        atomic_fetch_or(&tp_program_progress.devices, UINT64_C(1) << device);
}
