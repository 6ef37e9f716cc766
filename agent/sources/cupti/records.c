#include "agent/sources/cupti/records.h"

#include "agent/core/channel/queue.h"
#include "agent/core/identity.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/progress.h"
#include "agent/core/recurrence.h"
#include "agent/driver/filter.h"
#include "agent/driver/inputs/copies.h"
#include "agent/sources/cupti/correlation.h"
#include "proto/hash.h"

enum {
    EVENTS_PER_MESSAGE = 512,
    CUPTI_OF_CUDA_12_8 = 26,
};

static uint64_t define_geometry(const CUpti_ActivityKernel9 *kernel, const char *name)
{
    struct tp_geometry_message geometry = {
        .device = kernel->deviceId,
        .stream = kernel->streamId,
        .grid = {(uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ},
        .block = {(uint32_t)kernel->blockX, (uint32_t)kernel->blockY, (uint32_t)kernel->blockZ},
        .cluster = {kernel->clusterX, kernel->clusterY, kernel->clusterZ},
        .static_shared_bytes = (uint32_t)kernel->staticSharedMemory,
        .dynamic_shared_bytes = (uint32_t)kernel->dynamicSharedMemory,
        .registers = kernel->registersPerThread,
        .local_bytes = kernel->localMemoryPerThread,
    };
    size_t length = strnlen(name, TP_MAX_NAME_BYTES);
    uint64_t key = tp_mix(XXH3_64bits(&geometry, sizeof geometry), XXH3_64bits(name, length));
    if (tp_is_defined(key))
        return key;
    struct tp_bytes message = {0};
    tp_bytes_append(&message, &geometry, sizeof geometry);
    tp_bytes_append(&message, name, length);
    tp_bytes_append_text(&message, "");
    tp_define_once(TP_MESSAGE_GEOMETRY, key, &message);
    tp_bytes_free(&message);
    return key;
}

static Tpagent__TransferKind copy_kind(uint8_t kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return TPAGENT__TRANSFER_KIND__TRANSFER_KIND_HOST_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
        return TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return TPAGENT__TRANSFER_KIND__TRANSFER_KIND_PEER_TO_PEER;
    default:
        return TPAGENT__TRANSFER_KIND__TRANSFER_KIND_OTHER_COPY;
    }
}

static Tpagent__HostMemory host_memory(const CUpti_ActivityMemcpy5 *copy)
{
    if (copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
        copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE)
        return TPAGENT__HOST_MEMORY__HOST_MEMORY_PAGEABLE;
    if (copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED ||
        copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED)
        return TPAGENT__HOST_MEMORY__HOST_MEMORY_PINNED;
    return TPAGENT__HOST_MEMORY__HOST_MEMORY_UNKNOWN;
}

// Batches came with CUDA 12.8, whose record ends with their size.
static uint64_t further_copies(const CUpti_ActivityMemcpy5 *copy)
{
    uint64_t count = 0;
    if (tp_identity.cupti_version >= CUPTI_OF_CUDA_12_8)
        memcpy(&count, copy + 1, sizeof count);
    return count ? count - 1 : 0;
}

#define TRANSFER(record, direction)                                                                          \
    (struct tp_gpu_event)                                                                                    \
    {                                                                                                        \
        .kind = TP_GPU_TRANSFER, .start_ns = (record)->start, .end_ns = (record)->end,                       \
        .bytes = (record)->bytes, .graph = (record)->graphId, .stream = (record)->streamId,                  \
        .device = (uint16_t)(record)->deviceId, .transfer_kind = (uint8_t)(direction),                       \
        .correlation = tp_correlation((record)->correlationId)                                               \
    }

// Reads the CUDA 12.0 version of each record, which later versions only extend.
static bool condense(const CUpti_Activity *record, struct tp_gpu_event *event)
{
    const CUpti_ActivityKernel9 *kernel = (const void *)record;
    const CUpti_ActivityMemcpy5 *copy = (const void *)record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
        const char *name = kernel->name ? kernel->name : "";
        if (!tp_kernel_is_kept(name))
            return false;
        tp_note_device(kernel->deviceId);
        *event = (struct tp_gpu_event){.kind = TP_GPU_KERNEL,
                                       .geometry = define_geometry(kernel, name),
                                       .start_ns = kernel->start,
                                       .end_ns = kernel->end,
                                       .node = kernel->graphNodeId,
                                       .correlation = tp_correlation(kernel->correlationId),
                                       .graph = kernel->graphId};
        return true;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        *event = TRANSFER(copy, copy_kind(copy->copyKind));
        event->host_memory = (uint8_t)host_memory(copy);
        event->further_copies = further_copies(copy);
        return !tp_is_own_stream(copy->streamId);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        *event =
            TRANSFER((const CUpti_ActivityMemcpyPtoP4 *)record, copy_kind(CUPTI_ACTIVITY_MEMCPY_KIND_PTOP));
        return true;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        *event =
            TRANSFER((const CUpti_ActivityMemset4 *)record, TPAGENT__TRANSFER_KIND__TRANSFER_KIND_MEMSET);
        return true;
    default:
        return false;
    }
}

static void send_events(const struct tp_gpu_event *events, size_t count)
{
    if (!count || tp_send(TP_MESSAGE_GPU_EVENTS, 0, events, count * sizeof *events))
        return;
    tp_warn_once("the writer cannot keep up: kernel runs are being dropped, and counted");
    for (size_t i = 0; i < count; i++)
        tp_add_relaxed(events[i].kind == TP_GPU_KERNEL ? &tp_lost.overflow_runs : &tp_lost.transfers, 1);
}

void tp_read_activity_buffer(uint8_t *buffer, size_t valid_size)
{
    struct tp_gpu_event events[EVENTS_PER_MESSAGE];
    size_t count = 0;
    uint64_t records = 0;
    CUpti_Activity *record = NULL;
    while (valid_size && tp_cupti.cuptiActivityGetNextRecord(buffer, valid_size, &record) == CUPTI_SUCCESS) {
        records++;
        count += condense(record, &events[count]);
        if (count == EVENTS_PER_MESSAGE) {
            send_events(events, count);
            count = 0;
        }
    }
    send_events(events, count);
    tp_recurrence_note_runs(records);
}
