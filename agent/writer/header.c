#include "agent/writer/header.h"

#include "agent/core/identity.h"
#include "agent/core/libcuda.h"
#include "agent/core/settings.h"
#include "agent/writer/batch.h"

enum {
    MAX_DEVICES = 64,
    MAX_PAIRS = 256,
};

struct device {
    Tpagent__Device message;
    char model[128];
    char uuid[TP_UUID_BYTES];
};

static struct {
    struct device all[MAX_DEVICES];
    Tpagent__Device *pointers[MAX_DEVICES];
    size_t count;
    int cuda_version;
} gpus;

static uint32_t attribute(CUdevice device, CUdevice_attribute name)
{
    int value = 0;
    return TP_DRIVER(cuDeviceGetAttribute, &value, name, device) == CUDA_SUCCESS ? (uint32_t)value : 0;
}

// None of these calls makes a context.
static void describe_device(int index)
{
    CUdevice handle;
    if (TP_DRIVER(cuDeviceGet, &handle, index) != CUDA_SUCCESS)
        return;
    struct device *device = &gpus.all[gpus.count];
    gpus.pointers[gpus.count++] = &device->message;
    tpagent__device__init(&device->message);
    device->message.index = (uint32_t)index;
    if (TP_DRIVER(cuDeviceGetName, device->model, sizeof device->model - 1, handle) == CUDA_SUCCESS)
        device->message.model = device->model;
    if (tp_device_uuid(index, device->uuid))
        device->message.uuid = device->uuid;
    size_t memory;
    if (TP_DRIVER(cuDeviceTotalMem_v2, &memory, handle) == CUDA_SUCCESS)
        device->message.memory_bytes = memory;
    device->message.sm_count = attribute(handle, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    device->message.compute_capability =
        10 * attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
        attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

static void describe_devices_once(void)
{
    int count = 0;
    if (gpus.count || TP_DRIVER(cuDeviceGetCount, &count) != CUDA_SUCCESS)
        return;
    TP_DRIVER(cuDriverGetVersion, &gpus.cuda_version);
    for (int index = 0; index < count && index < MAX_DEVICES; index++)
        describe_device(index);
}

struct pairs {
    Tpagent__Pair *pointers[MAX_PAIRS];
    Tpagent__Pair items[MAX_PAIRS];
    size_t count;
};

static void add_pair(struct pairs *pairs, const char *key, char *value)
{
    if (pairs->count == MAX_PAIRS)
        return;
    Tpagent__Pair *pair = &pairs->items[pairs->count];
    tpagent__pair__init(pair);
    pair->key = (char *)key;
    pair->value = value;
    pairs->pointers[pairs->count++] = pair;
}

void tp_header_add(uint32_t sequence)
{
    describe_devices_once();
    struct pairs labels = {0};
    for (size_t i = 0; i < tp_settings.labels.count; i++) {
        char *key = tp_settings.labels.items[i];
        add_pair(&labels, key, key + strlen(key) + 1);
    }
    struct pairs environment = {0};
    for (size_t i = 0; i < tp_identity.environment_count; i++)
        add_pair(&environment, tp_identity.environment[i].name, tp_identity.environment[i].value);

    char *collectors[TP_COLLECTOR_COUNT];
    Tpagent__Header header = TPAGENT__HEADER__INIT;
    header.collectors = collectors;
    for (unsigned bit = 0; bit < TP_COLLECTOR_COUNT; bit++)
        if (tp_collects(1 << bit))
            collectors[header.n_collectors++] = (char *)tp_collector_names[bit];
    header.process = tp_identity.process;
    header.sequence = sequence;
    header.host = tp_identity.host;
    header.pid = tp_identity.pid;
    header.user = tp_identity.user;
    header.command = tp_identity.command;
    header.rank = tp_identity.rank;
    header.world_size = tp_identity.world_size;
    header.job = tp_identity.job;
    header.run = tp_identity.run;
    header.labels = labels.pointers;
    header.n_labels = labels.count;
    header.environment = environment.pointers;
    header.n_environment = environment.count;
    header.devices = gpus.pointers;
    header.n_devices = gpus.count;
    header.cuda_version = (uint32_t)gpus.cuda_version;
    header.cupti_version = tp_identity.cupti_version;
    header.driver_version = tp_driver.version;
    header.agent_version = TPAGENT_VERSION;
    header.has_standalone_origins = true;
    header.python_version = tp_identity.python_version;
    header.start_ns = tp_identity.start_ns;
    header.age_ns = tp_identity.age_ns;
    header.restarts = tp_identity.restarts;
    header.has_flight_recorder = tp_records_in_windows() && tp_identity.sample_period_ns;
    header.sample_period_ns = tp_identity.sample_period_ns;
    if (tp_settings.step_glob)
        header.step_glob = tp_settings.step_glob;
    header.budget = tp_settings.budget;
    header.every_ns = tp_settings.every_ns;
    header.kernel_globs = tp_settings.kernel_globs.items;
    header.n_kernel_globs = tp_settings.kernel_globs.count;

    Tpagent__Frame frame = TPAGENT__FRAME__INIT;
    frame.header = &header;
    tp_batch_add_part(&frame);
}
