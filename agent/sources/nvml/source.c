// Samples the GPUs that the process uses. NVML can block for seconds on a sick GPU, so this has its own
// thread.
#include "agent/sources/source.h"

#include "agent/core/channel/queue.h"
#include "agent/core/libcuda.h"
#include "agent/core/libraries.h"
#include "agent/core/log.h"
#include "agent/core/mailbox.h"
#include "agent/core/progress.h"
#include "agent/core/settings.h"
#include "agent/sources/nvml/activity.h"
#include "agent/sources/nvml/processes.h"

#define PERIOD TP_SECOND
// A program that has done nothing for this long is sampled at this interval.
#define QUIET_PERIOD (30 * TP_SECOND)
// NVML takes locks that launches need, and between windows those should cost nothing.
#define DETACHED_PERIOD (10 * TP_SECOND)

enum {
    UNKNOWN = -1,
};

struct device {
    bool was_sought;
    void *handle;
    // NULL without GPM.
    void *counters[2];
    bool has_earlier_counters;
    bool is_shared;
};

static struct {
    struct tp_worker worker;
    // The control thread's own.
    bool has_thread;
    atomic_bool is_wanted;
    atomic_bool is_in_nvml;
    // The rest is the sampling thread's own.
    struct tp_nvml nvml;
    struct device devices[64];
    struct tp_gpm_query query;
} gpus;

#define NVML(...) TP_NVML(&gpus.nvml, __VA_ARGS__)
#define READ(value, ...) (NVML(__VA_ARGS__, &(value)) == 0 ? (int64_t)(value) : UNKNOWN)

static void find_device(struct device *device, int index)
{
    device->was_sought = true;
    char uuid[TP_UUID_BYTES];
    if (!tp_device_uuid(index, uuid) || NVML(nvmlDeviceGetHandleByUUID, uuid, &device->handle) != 0) {
        device->handle = NULL;
        tp_log(TP_LOG_INFO, "NVML does not know GPU %d: its clock and power are not recorded", index);
        return;
    }
    struct tp_gpm_support support = {TP_GPM_VERSION, 0};
    if (NVML(nvmlGpmQueryDeviceSupport, device->handle, &support) != 0 || !support.is_supported ||
        NVML(nvmlGpmSampleAlloc, &device->counters[0]) != 0 ||
        NVML(nvmlGpmSampleAlloc, &device->counters[1]) != 0)
        device->counters[1] = NULL;
}

static void read_use(struct device *device, Tpagent__GpuSample *sample)
{
    int64_t *uses[] = {&sample->sm_use, &sample->tensor_use, &sample->dram_use};
    static const unsigned ids[] = {TP_GPM_SM_USE, TP_GPM_TENSOR_USE, TP_GPM_DRAM_USE};
    struct tp_gpm_query *query = &gpus.query;
    query->version = TP_GPM_VERSION;
    query->count = TP_COUNT(ids);
    query->earlier = device->counters[0];
    query->later = device->counters[1];
    for (size_t i = 0; i < TP_COUNT(ids); i++) {
        *uses[i] = UNKNOWN;
        query->metrics[i] = (struct tp_gpm_metric){.id = ids[i]};
    }
    if (!query->later || NVML(nvmlGpmSampleGet, device->handle, query->later) != 0)
        return;
    device->counters[0] = query->later;
    device->counters[1] = query->earlier;
    bool is_measured = device->has_earlier_counters && NVML(nvmlGpmMetricsGet, query) == 0;
    device->has_earlier_counters = true;
    for (size_t i = 0; is_measured && i < TP_COUNT(ids); i++)
        if (query->metrics[i].result == 0 && query->metrics[i].percent >= 0 &&
            query->metrics[i].percent < 200)
            *uses[i] = (int64_t)(query->metrics[i].percent * 10 + 0.5);
}

static void sample_device(struct device *device, unsigned index)
{
    void *handle = device->handle;
    unsigned value = 0;
    uint64_t reasons = 0;
    struct tp_nvml_memory memory;
    Tpagent__GpuSample sample = TPAGENT__GPU_SAMPLE__INIT;
    sample.time_ns = tp_now();
    sample.device = index;
    sample.sm_clock_mhz = READ(value, nvmlDeviceGetClockInfo, handle, TP_NVML_SM_CLOCK);
    sample.clock_reasons = READ(reasons, nvmlDeviceGetCurrentClocksThrottleReasons, handle);
    sample.max_sm_clock_mhz = READ(value, nvmlDeviceGetMaxClockInfo, handle, TP_NVML_SM_CLOCK);
    sample.memory_clock_mhz = READ(value, nvmlDeviceGetClockInfo, handle, TP_NVML_MEMORY_CLOCK);
    sample.power_mw = READ(value, nvmlDeviceGetPowerUsage, handle);
    sample.power_limit_mw = READ(value, nvmlDeviceGetEnforcedPowerLimit, handle);
    sample.temperature_c = READ(value, nvmlDeviceGetTemperature, handle, TP_NVML_DIE_SENSOR);
    sample.memory_used_bytes =
        NVML(nvmlDeviceGetMemoryInfo, handle, &memory) == 0 ? (int64_t)memory.used : UNKNOWN;
    sample.other_processes = tp_count_other_processes(&gpus.nvml, handle);
    device->is_shared = sample.other_processes > 0;
    read_use(device, &sample);
    tp_log(TP_LOG_DEBUG, "sampling GPU %u took %.2f ms", index,
           (double)(tp_now() - sample.time_ns) / TP_MILLISECOND);
    tp_send(TP_MESSAGE_GPU_SAMPLE, 0, &sample, sizeof sample);
}

// The activity is read each time, and the rest only in_full. False if NVML cannot be used.
static bool sample_devices(uint64_t devices, bool in_full)
{
    if (!gpus.nvml.nvmlInit_v2 && !tp_nvml_open(&gpus.nvml)) {
        tp_clear_loader_error();
        tp_log(TP_LOG_INFO, "NVML is not available: clocks and power are not recorded");
        return false;
    }
    enum tp_gpu_activity activity = TP_GPU_IDLE;
    for (unsigned index = 0; index < TP_COUNT(gpus.devices); index++) {
        struct device *device = &gpus.devices[index];
        if (!(devices >> index & 1))
            continue;
        if (!device->was_sought)
            find_device(device, (int)index);
        if (device->handle && in_full)
            sample_device(device, index);
        activity = tp_max(activity, device->handle
                                        ? tp_read_gpu_activity(&gpus.nvml, device->handle, device->is_shared)
                                        : TP_GPU_UNKNOWN);
    }
    tp_note_gpu_activity(activity, tp_now());
    return true;
}

static uint64_t least_interval(uint64_t now_ns)
{
    if (now_ns > QUIET_PERIOD + tp_max(tp_load_relaxed(&tp_program_progress.launch_ns),
                                       tp_load_relaxed(&tp_program_progress.step_ns)))
        return QUIET_PERIOD;
    return tp_settings.every_ns && tp_coverage().state != TP_STATE(RECORDING) ? DETACHED_PERIOD : 0;
}

static void *run(void *unused)
{
    (void)unused;
    uint64_t sampled_ns = 0;
    for (bool works = true; works;) {
        tp_sleep(PERIOD);
        uint64_t now_ns = tp_now();
        uint64_t devices = tp_load_relaxed(&tp_program_progress.devices);
        if (!devices || !tp_load_relaxed(&gpus.is_wanted))
            continue;
        bool in_full = now_ns >= sampled_ns + least_interval(now_ns) ||
                       tp_load_relaxed(&tp_program_progress.slow_step_ns) > sampled_ns;
        sampled_ns = in_full ? now_ns : sampled_ns;
        // This store precedes the load, and an exit does the reverse: either it waits, or NVML is not
        // entered.
        atomic_store(&gpus.is_in_nvml, true);
        works = !atomic_load(&tp_mailbox.exiting) && sample_devices(devices, in_full);
        atomic_store(&gpus.is_in_nvml, false);
    }
    return NULL;
}

static bool start(void)
{
    return true;
}

static bool set_level(Tpagent__State state)
{
    bool is_wanted =
        tp_collects(TP_COLLECT_GPU) && (state == TP_STATE(RECORDING) || state == TP_STATE(BETWEEN_WINDOWS));
    tp_store_relaxed(&gpus.is_wanted, is_wanted);
    if (!is_wanted || gpus.has_thread)
        return true;
    gpus.has_thread = true;
    return tp_worker_start(&gpus.worker, "tpagent-gpu", run);
}

// NVML's destructors are about to run.
static void drain(uint64_t deadline_ns)
{
    while (atomic_load(&gpus.is_in_nvml) && tp_now() < deadline_ns)
        tp_sleep(TP_MILLISECOND);
}

static void stop(void)
{
    tp_store_relaxed(&gpus.is_wanted, false);
}

const struct tp_source tp_nvml_source = {
    .start = start, .set_level = set_level, .drain = drain, .stop = stop};
