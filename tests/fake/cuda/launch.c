// Kernel launches.
#include "tests/fake/cuda/driver.h"

#include <string.h>

enum {
    MAX_BLOCK_THREADS = 1024,
};

static const void *first_argument(void **parameters, void **extra)
{
    if (parameters)
        return parameters[0];
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            return extra[1];
    return NULL;
}

CUresult kernel_operation(struct operation *operation, const CUlaunchConfig *config, CUfunction function,
                          void **parameters, void **extra)
{
    CUresult result = context_status();
    if (result)
        return result;
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!config || !config->gridDimX || config->blockDimX > MAX_BLOCK_THREADS)
        return CUDA_ERROR_INVALID_VALUE;
    function_prepare(function);
    operation->work = (struct fake_work){
        .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        .name = function->name_in_cupti,
        .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
        .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
        .shared = config->sharedMemBytes,
    };
    for (unsigned int i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(operation->work.cluster, &config->attrs[i].value.clusterDim,
                   sizeof operation->work.cluster);
    operation->duration = fake_load(FAKE_kernel_ns);
    if (function->synthetic) {
        const void *duration = first_argument(parameters, extra);
        if (!duration)
            return CUDA_ERROR_INVALID_VALUE;
        memcpy(&operation->duration, duration, sizeof operation->duration);
    }
    return CUDA_SUCCESS;
}

static CUresult launch(struct call *call, const CUlaunchConfig *config, CUfunction function,
                       void **parameters, void **extra, bool per_thread)
{
    uint64_t cost = fake_load(FAKE_launch_ns);
    for (uint64_t start = cost ? fake_now() : 0; cost && fake_now() - start < cost;)
        ;
    struct operation operation;
    CUresult result = kernel_operation(&operation, config, function, parameters, extra);
    if (!result)
        stream_submit(stream_resolve(config->hStream, per_thread), &operation, call->data.correlationId);
    return call_exit(call, result);
}

#define SYMBOL (function ? function->name_in_cupti : NULL)
#define GEOMETRY grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream
#define GEOMETRY_PARAMETERS                                                                                  \
    unsigned int grid_x, unsigned int grid_y, unsigned int grid_z, unsigned int block_x,                     \
        unsigned int block_y, unsigned int block_z, unsigned int shared, CUstream stream

#define DEFINE_LAUNCHES(suffix, per_thread)                                                                  \
    CUresult cuLaunchKernel##suffix(CUfunction function, GEOMETRY_PARAMETERS, void **parameters,             \
                                    void **extra)                                                            \
    {                                                                                                        \
        ENTER_KERNEL(cuLaunchKernel##suffix, SYMBOL, function, GEOMETRY, parameters, extra);                 \
        return launch(&call, &(CUlaunchConfig){GEOMETRY, NULL, 0}, function, parameters, extra, per_thread); \
    }                                                                                                        \
    CUresult cuLaunchCooperativeKernel##suffix(CUfunction function, GEOMETRY_PARAMETERS, void **parameters)  \
    {                                                                                                        \
        ENTER_KERNEL(cuLaunchCooperativeKernel##suffix, SYMBOL, function, GEOMETRY, parameters);             \
        return launch(&call, &(CUlaunchConfig){GEOMETRY, NULL, 0}, function, parameters, NULL, per_thread);  \
    }                                                                                                        \
    CUresult cuLaunchKernelEx##suffix(const CUlaunchConfig *config, CUfunction function, void **parameters,  \
                                      void **extra)                                                          \
    {                                                                                                        \
        ENTER_KERNEL(cuLaunchKernelEx##suffix, SYMBOL, config, function, parameters, extra);                 \
        return launch(&call, config, function, parameters, extra, per_thread);                               \
    }

DEFINE_LAUNCHES(, false)
DEFINE_LAUNCHES(_ptsz, true)

void *fake_launch_alone(void *function)
{
    CUcontext context = NULL;
    uint64_t duration = 1;
    uint32_t tag = 0;
    if (cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&duration, &tag}, NULL))
        fake_misuse("the launch failed");
    return NULL;
}
