#include "agent/core/timed_functions.h"

// clang-format off
#define BLOCKING(name, api) {#name, TPAGENT__API__API_##api, false}
#define ASYNCHRONOUS(name, api) {#name, TPAGENT__API__API_##api, true}
// clang-format on

static const struct tp_timed_function functions[] = {
    BLOCKING(cuStreamSynchronize, STREAM_SYNCHRONIZE),
    BLOCKING(cuEventSynchronize, EVENT_SYNCHRONIZE),
    BLOCKING(cuCtxSynchronize, DEVICE_SYNCHRONIZE),
    BLOCKING(cuMemcpy, COPY),
    BLOCKING(cuMemcpyHtoD, COPY),
    BLOCKING(cuMemcpyDtoH, COPY),
    BLOCKING(cuMemcpyDtoD, COPY),
    BLOCKING(cuMemcpyPeer, COPY),
    BLOCKING(cuMemcpy2D, COPY),
    BLOCKING(cuMemcpy2DUnaligned, COPY),
    BLOCKING(cuMemcpy3D, COPY),
    BLOCKING(cuMemcpy3DPeer, COPY),
    BLOCKING(cuMemcpyHtoA, COPY),
    BLOCKING(cuMemcpyAtoH, COPY),
    BLOCKING(cuMemcpyDtoA, COPY),
    BLOCKING(cuMemcpyAtoD, COPY),
    BLOCKING(cuMemcpyAtoA, COPY),
    ASYNCHRONOUS(cuMemcpyAsync, COPY_ASYNC),
    ASYNCHRONOUS(cuMemcpyHtoDAsync, COPY_ASYNC),
    ASYNCHRONOUS(cuMemcpyDtoHAsync, COPY_ASYNC),
    ASYNCHRONOUS(cuMemcpyDtoDAsync, COPY_ASYNC),
    ASYNCHRONOUS(cuMemcpyPeerAsync, COPY_ASYNC),
    ASYNCHRONOUS(cuMemcpy2DAsync, COPY_ASYNC),
    ASYNCHRONOUS(cuMemcpy3DAsync, COPY_ASYNC),
    ASYNCHRONOUS(cuMemcpy3DPeerAsync, COPY_ASYNC),
    ASYNCHRONOUS(cuMemcpyHtoAAsync, COPY_ASYNC),
    ASYNCHRONOUS(cuMemcpyAtoHAsync, COPY_ASYNC),
    ASYNCHRONOUS(cuMemcpyBatchAsync, COPY_ASYNC),
    ASYNCHRONOUS(cuMemcpy3DBatchAsync, COPY_ASYNC),
    ASYNCHRONOUS(cuMemsetD8, MEMSET),
    ASYNCHRONOUS(cuMemsetD16, MEMSET),
    ASYNCHRONOUS(cuMemsetD32, MEMSET),
    ASYNCHRONOUS(cuMemsetD2D8, MEMSET),
    ASYNCHRONOUS(cuMemsetD2D16, MEMSET),
    ASYNCHRONOUS(cuMemsetD2D32, MEMSET),
    ASYNCHRONOUS(cuMemsetD8Async, MEMSET),
    ASYNCHRONOUS(cuMemsetD16Async, MEMSET),
    ASYNCHRONOUS(cuMemsetD32Async, MEMSET),
    ASYNCHRONOUS(cuMemsetD2D8Async, MEMSET),
    ASYNCHRONOUS(cuMemsetD2D16Async, MEMSET),
    ASYNCHRONOUS(cuMemsetD2D32Async, MEMSET),
    BLOCKING(cuMemAlloc, ALLOCATE),
    BLOCKING(cuMemAllocPitch, ALLOCATE),
    BLOCKING(cuMemAllocManaged, ALLOCATE),
    BLOCKING(cuMemCreate, ALLOCATE),
    BLOCKING(cuMemMap, ALLOCATE),
    BLOCKING(cuMemSetAccess, ALLOCATE),
    ASYNCHRONOUS(cuMemAllocAsync, ALLOCATE),
    ASYNCHRONOUS(cuMemAllocFromPoolAsync, ALLOCATE),
    BLOCKING(cuMemFree, FREE),
    BLOCKING(cuMemUnmap, FREE),
    BLOCKING(cuMemRelease, FREE),
    BLOCKING(cuMemPoolTrimTo, FREE),
    ASYNCHRONOUS(cuMemFreeAsync, FREE),
    BLOCKING(cuMemAllocHost, ALLOCATE_HOST),
    BLOCKING(cuMemHostAlloc, ALLOCATE_HOST),
    BLOCKING(cuMemHostRegister, ALLOCATE_HOST),
    BLOCKING(cuMemFreeHost, FREE_HOST),
    BLOCKING(cuMemHostUnregister, FREE_HOST),
};

uint8_t tp_timed_function_number(const char *symbol)
{
    size_t length = strcspn(symbol, "_");
    for (size_t i = 0; i < TP_COUNT(functions); i++)
        if (strncmp(symbol, functions[i].name, length) == 0 && !functions[i].name[length])
            return (uint8_t)(i + 1);
    return 0;
}

const struct tp_timed_function *tp_timed_function(uint8_t number)
{
    return &functions[number - 1];
}
