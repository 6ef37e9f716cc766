#include "converters/knowledge/kineto.h"

#include "converters/util/base.h"

#define SCOPE(name) TPAGENT__SCOPE_KIND__SCOPE_KIND_##name
#define TRANSFER(name) TPAGENT__TRANSFER_KIND__TRANSFER_KIND_##name
#define FUNCTION(name) TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_##name
#define TYPE(name) TPAGENT__NCCL_TYPE__NCCL_TYPE_##name

static const struct tp_kineto_name scopes[] = {
    [SCOPE(UNKNOWN)] = {"cpu_op", ""},
    [SCOPE(OPERATOR)] = {"cpu_op", ""},
    [SCOPE(MODULE)] = {"python_function", "nn.Module: "},
    [SCOPE(USER)] = {"user_annotation", ""},
    [SCOPE(BACKWARD_NODE)] = {"cpu_op", "autograd::engine::evaluate_function: "},
    [SCOPE(COMPILED_REGION)] = {"cpu_op", "Torch-Compiled Region: "},
    [SCOPE(FUSION)] = {"cpu_op", ""},
};

// The agent sees these calls of the runtime as the driver's.
static const char *const calls[] = {
    [TPAGENT__API__API_UNKNOWN] = "cudaLaunchKernel",
    [TPAGENT__API__API_LAUNCH] = "cudaLaunchKernel",
    [TPAGENT__API__API_LAUNCH_EX] = "cudaLaunchKernelExC",
    [TPAGENT__API__API_LAUNCH_COOPERATIVE] = "cudaLaunchCooperativeKernel",
    [TPAGENT__API__API_GRAPH_LAUNCH] = "cudaGraphLaunch",
    [TPAGENT__API__API_STREAM_SYNCHRONIZE] = "cudaStreamSynchronize",
    [TPAGENT__API__API_EVENT_SYNCHRONIZE] = "cudaEventSynchronize",
    [TPAGENT__API__API_DEVICE_SYNCHRONIZE] = "cudaDeviceSynchronize",
    [TPAGENT__API__API_COPY] = "cudaMemcpy",
    [TPAGENT__API__API_COPY_ASYNC] = "cudaMemcpyAsync",
    [TPAGENT__API__API_MEMSET] = "cudaMemsetAsync",
};

// By HostMemory, where the host takes part.
static const char *const transfers[][TPAGENT__HOST_MEMORY__HOST_MEMORY_PINNED + 1] = {
    [TRANSFER(OTHER_COPY)] = {"Memcpy (Unknown -> Unknown)"},
    [TRANSFER(HOST_TO_DEVICE)] = {"Memcpy HtoD (Unknown -> Device)", "Memcpy HtoD (Pageable -> Device)",
                                  "Memcpy HtoD (Pinned -> Device)"},
    [TRANSFER(DEVICE_TO_HOST)] = {"Memcpy DtoH (Device -> Unknown)", "Memcpy DtoH (Device -> Pageable)",
                                  "Memcpy DtoH (Device -> Pinned)"},
    [TRANSFER(DEVICE_TO_DEVICE)] = {"Memcpy DtoD (Device -> Device)"},
    [TRANSFER(PEER_TO_PEER)] = {"Memcpy PtoP (Device -> Device)"},
    [TRANSFER(MEMSET)] = {"Memset (Device)"},
};

static const char *const collectives[] = {
    [FUNCTION(ALL_REDUCE)] = "allreduce",
    [FUNCTION(ALL_GATHER)] = "all_gather",
    [FUNCTION(REDUCE_SCATTER)] = "reduce_scatter",
    [FUNCTION(BROADCAST)] = "broadcast",
    [FUNCTION(REDUCE)] = "reduce",
    [FUNCTION(SEND)] = "send",
    [FUNCTION(RECV)] = "recv",
};

static const struct tp_kineto_type types[] = {
    [TYPE(INT8)] = {"Char", 1},
    [TYPE(UINT8)] = {"Byte", 1},
    [TYPE(INT32)] = {"Int", 4},
    [TYPE(UINT32)] = {"UInt32", 4},
    [TYPE(INT64)] = {"Long", 8},
    [TYPE(UINT64)] = {"UInt64", 8},
    [TYPE(FLOAT16)] = {"Half", 2},
    [TYPE(FLOAT32)] = {"Float", 4},
    [TYPE(FLOAT64)] = {"Double", 8},
    [TYPE(BFLOAT16)] = {"BFloat16", 2},
    [TYPE(FLOAT8E4M3)] = {"Float8_e4m3fn", 1},
    [TYPE(FLOAT8E5M2)] = {"Float8_e5m2", 1},
};

struct tp_kineto_name tp_kineto_scope(Tpagent__ScopeKind kind)
{
    return scopes[(size_t)kind < TP_COUNT(scopes) ? kind : 0];
}

struct tp_kineto_name tp_kineto_call(const Tpagent__Site *site)
{
    const char *name =
        (size_t)site->api < TP_COUNT(calls) && calls[site->api] ? calls[site->api] : site->call;
    return (struct tp_kineto_name){tp_starts_with(name, "cuda") ? "cuda_runtime" : "cuda_driver", name};
}

struct tp_kineto_name tp_kineto_transfer(Tpagent__TransferKind kind, Tpagent__HostMemory memory)
{
    const char *name = transfers[kind][memory] ? transfers[kind][memory] : transfers[kind][0];
    return (struct tp_kineto_name){kind == TRANSFER(MEMSET) ? "gpu_memset" : "gpu_memcpy", name};
}

const char *tp_kineto_collective(uint64_t function)
{
    return collectives[function < TP_COUNT(collectives) ? function : 0];
}

struct tp_kineto_type tp_kineto_type(uint64_t type)
{
    return types[type < TP_COUNT(types) ? type : 0];
}
