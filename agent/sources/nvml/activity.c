#include "agent/sources/nvml/activity.h"

enum tp_gpu_activity tp_read_gpu_activity(const struct tp_nvml *nvml, void *device, bool is_shared)
{
    struct tp_nvml_use use;
    if (TP_NVML(nvml, nvmlDeviceGetUtilizationRates, device, &use) != 0)
        return TP_GPU_UNKNOWN;
    if (!use.memory_percent && !use.kernel_percent)
        return TP_GPU_IDLE;
    if (!use.memory_percent && use.kernel_percent == 100)
        return TP_GPU_SPINNING;
    return is_shared ? TP_GPU_UNKNOWN : TP_GPU_WORKING;
}

void tp_note_gpu_activity(enum tp_gpu_activity activity, uint64_t now_ns)
{
    enum tp_gpu_activity before = tp_load_relaxed(&tp_program_progress.gpu_activity);
    // From idle to spinning a kernel has begun, and the other way one has ended.
    bool has_changed = activity != before && activity <= TP_GPU_SPINNING && before <= TP_GPU_SPINNING;
    if (activity == TP_GPU_WORKING || has_changed)
        tp_store_relaxed(&tp_program_progress.gpu_worked_ns, now_ns);
    tp_store_relaxed(&tp_program_progress.gpu_activity, activity);
}
