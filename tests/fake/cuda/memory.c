// Allocation, copies and memsets. There is no device memory, so nothing is stored or copied.
#include "tests/fake/cuda/driver.h"

enum {
    TRANSFER_NS = 500,
};

// All pinned memory has this address. NULL counts as pinned too, and any other address as pageable.
static char pinned;

// The address is small because a synthetic kernel takes its first argument for a duration.
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    ENTER(cuMemAlloc_v2, address, bytes);
    *address = 4096;
    return call_exit(&call, context_status());
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER(cuMemFree_v2, address);
    return call_exit(&call, context_wait());
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned int flags)
{
    ENTER(cuMemHostAlloc, address, bytes, flags);
    *address = &pinned;
    return call_exit(&call, context_status());
}

static CUpti_ActivityMemoryKind kind_of_host_memory(const void *address)
{
    return address && address != &pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE
                                         : CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
}

static struct fake_work copy(CUpti_ActivityMemcpyKind kind, size_t bytes, const void *host)
{
    struct fake_work work = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY, .copy_kind = kind, .bytes = bytes};
    work.batch_size = fake_load(FAKE_batch_size);
    work.from = kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD ? kind_of_host_memory(host)
                                                        : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    work.to = kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH ? kind_of_host_memory(host)
                                                      : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    return work;
}

static CUresult transfer(struct call *call, CUstream stream, struct fake_work work, bool blocks)
{
    CUresult result = context_status();
    if (!result)
        stream_submit(stream_resolve(stream, false), &(struct operation){work, TRANSFER_NS},
                      call->data.correlationId);
    if (!result && (blocks || work.to == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE))
        result = stream_wait(stream);
    return call_exit(call, result);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    ENTER(cuMemcpyHtoDAsync_v2, to, from, bytes, stream);
    return transfer(&call, stream, copy(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, bytes, from), false);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    ENTER(cuMemcpyDtoHAsync_v2, to, from, bytes, stream);
    return transfer(&call, stream, copy(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, bytes, to), false);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    ENTER(cuMemcpyDtoDAsync_v2, to, from, bytes, stream);
    return transfer(&call, stream, copy(CUPTI_ACTIVITY_MEMCPY_KIND_DTOD, bytes, NULL), false);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                           size_t bytes, CUstream stream)
{
    ENTER(cuMemcpyPeerAsync, to, to_context, from, from_context, bytes, stream);
    struct fake_work work = copy(CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, bytes, NULL);
    work.kind = CUPTI_ACTIVITY_KIND_MEMCPY2;
    return transfer(&call, stream, work, false);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes)
{
    ENTER(cuMemcpyDtoH_v2, to, from, bytes);
    return transfer(&call, NULL, copy(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, bytes, to), true);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t bytes)
{
    ENTER(cuMemsetD8_v2, to, value, bytes);
    return transfer(&call, NULL, (struct fake_work){.kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = bytes},
                    false);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream)
{
    ENTER(cuMemsetD8Async, to, value, bytes, stream);
    return transfer(&call, stream, (struct fake_work){.kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = bytes},
                    false);
}
