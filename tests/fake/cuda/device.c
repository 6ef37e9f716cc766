// Start-up, devices, contexts and the queries that Triton and PyTorch make.
#include "tests/fake/cuda/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_PUSHED_CONTEXTS = 16,
};

static struct CUctx_st contexts[MAX_DEVICES];
static pthread_mutex_t context_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local CUcontext current[MAX_PUSHED_CONTEXTS];
static _Thread_local int pushed;
static atomic_bool initialized;
static bool forked;

static void note_fork(void)
{
    forked = true;
}

bool fake_forked(void)
{
    return forked;
}

static void initialize(void)
{
    pthread_atfork(NULL, NULL, note_fork);
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path && *path ? dlopen(path, RTLD_NOW) : NULL;
    int (*inject)(void) = library ? (int (*)(void))dlsym(library, "InitializeInjection") : NULL;
    if (inject)
        inject();
    initialized = true;
    announce(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, NULL, NULL);
}

CUresult cuInit(unsigned int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    return forked ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = 13000;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    switch (error) {
#define NAME(code)                                                                                           \
    case code:                                                                                               \
        *name = #code;                                                                                       \
        return CUDA_SUCCESS
        NAME(CUDA_SUCCESS);
        NAME(CUDA_ERROR_ASSERT);
        NAME(CUDA_ERROR_CONTAINED);
        NAME(CUDA_ERROR_TENSOR_MEMORY_LEAK);
        NAME(CUDA_ERROR_FILE_NOT_FOUND);
        NAME(CUDA_ERROR_INVALID_CONTEXT);
        NAME(CUDA_ERROR_INVALID_DEVICE);
        NAME(CUDA_ERROR_INVALID_HANDLE);
        NAME(CUDA_ERROR_INVALID_IMAGE);
        NAME(CUDA_ERROR_INVALID_VALUE);
        NAME(CUDA_ERROR_NOT_FOUND);
        NAME(CUDA_ERROR_NOT_INITIALIZED);
        NAME(CUDA_ERROR_NOT_READY);
        NAME(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
#undef NAME
    default:
        *name = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    return cuGetErrorName(error, text);
}

static CUresult device_status(CUdevice device)
{
    if (!initialized || forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    bool exists = device >= 0 && device < MAX_DEVICES && (uint64_t)device < fake_load(FAKE_devices);
    return exists ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER(cuDeviceGetCount, count);
    CUresult result = device_status(0);
    *count = result ? 0 : (int)fake_load(FAKE_devices);
    return call_exit(&call, result);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return device_status(ordinal);
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    (void)snprintf(name, (size_t)length, fake_load(FAKE_mig) ? "Fake GPU MIG 1g.10gb" : "Fake GPU");
    return device_status(device);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        uuid->bytes[i] = (char)(0xa0 + device * 16 + (int)i);
    return device_status(device);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    *bytes = (size_t)80 << 30;
    return device_status(device);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 232448,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 233472,
    };
    *value = attribute < CU_DEVICE_ATTRIBUTE_MAX ? values[attribute] : 0;
    return device_status(device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *retained, CUdevice device)
{
    static uint32_t last_id;
    CUresult result = device_status(device);
    if (result)
        return result;
    CUcontext context = &contexts[device];
    pthread_mutex_lock(&context_lock);
    bool created = !context->id;
    if (!context->default_stream) {
        context->device = device;
        context->default_stream = stream_new(context);
    }
    if (created) {
        fake_add(FAKE_creating, 1);
        usleep((useconds_t)fake_load(FAKE_creation_ms) * 1000);
        fake_add(FAKE_creating, -1);
        context->id = ++last_id;
    }
    pthread_mutex_unlock(&context_lock);
    if (created)
        announce(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context, NULL);
    *retained = context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    CUresult result = device_status(device);
    CUcontext context = &contexts[result ? 0 : device];
    if (result || !context->id)
        return result;
    cuCtxPushCurrent(context);
    context_wait();
    announce(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context, NULL);
    modules_unload(context);
    context->id = 0;
    context->fault = CUDA_SUCCESS;
    return cuCtxPopCurrent(NULL);
}

void context_await_creation(void)
{
    pthread_mutex_lock(&context_lock);
    pthread_mutex_unlock(&context_lock);
}

CUcontext context_current(void)
{
    return current[pushed];
}

CUresult context_status(void)
{
    CUcontext context = current[pushed];
    if (forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (!context || !context->id)
        return CUDA_ERROR_INVALID_CONTEXT;
    // The host learns of a fault only once the GPU has come that far.
    return context->fault && fake_now() >= context->fault_ns ? context->fault : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = current[pushed];
    return device_status(0);
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    current[pushed] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    if (!context || !context->id)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (++pushed == MAX_PUSHED_CONTEXTS)
        fake_misuse("contexts are pushed and never popped");
    return cuCtxSetCurrent(context);
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    if (!pushed)
        fake_misuse("popped the program's own context");
    if (context)
        *context = current[pushed];
    pushed--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    if (!current[pushed])
        return CUDA_ERROR_INVALID_CONTEXT;
    *device = current[pushed]->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    *value = 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    return CUDA_SUCCESS;
}

// Every address counts as device memory, so that tensors on the CPU can be launched with.
CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr pointer)
{
    if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(data, &pointer, sizeof pointer);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned int count, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr pointer)
{
    for (unsigned int i = 0; i < count; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned int *)data[i] = CU_MEMORYTYPE_DEVICE;
        else
            cuPointerGetAttribute(data[i], attributes[i], pointer);
    }
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *shape, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *element_strides, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill)
{
    *map = (CUtensorMap){.opaque = {(uintptr_t)address}};
    return CUDA_SUCCESS;
}

CUresult cuProfilerStart(void)
{
    struct call call;
    call_enter(&call, CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, __func__, NULL, NULL);
    return call_exit(&call, context_status());
}

CUresult cuProfilerStop(void)
{
    struct call call;
    call_enter(&call, CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, __func__, NULL, NULL);
    return call_exit(&call, context_status());
}
