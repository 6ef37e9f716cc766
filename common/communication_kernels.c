#include "common/communication_kernels.h"

#include "common/count.h"

#include <string.h>

// Each is part of one identifier, so it is the same in a mangled name. None is an operator's name alone:
// Inductor names a kernel that prepares a collective's input after the collective.
static const char *const marks[] = {
    // NCCL, with its symmetric kernels and its libraries for experts and user buffers.
    "ncclDevKernel",
    "ncclKernel",
    "ncclSymDevKernel",
    "ncclSymkDevKernel",
    "nccl_ep",
    "ubx_kernel_",
    // Anyone's kernel that takes the communicator of NCCL's device API.
    "ncclDevComm",
    // PyTorch's symmetric memory. The first two are namespaces.
    "symmetric_memory",
    "nccl_extension",
    "multimem_all_gather_kernel",
    "multimem_all_reduce_kernel",
    "multimem_one_shot_reduce_kernel",
    "one_shot_all_reduce_kernel",
    "two_shot_all_reduce_kernel",
    // NVSHMEM, and PyTorch's kernels on it.
    "nvshmem",
    // MSCCL, DeepEP and vLLM.
    "mscclKernel",
    "deep_ep",
    "cross_device_reduce",
    // FlashInfer, which has most of them from TensorRT-LLM.
    "ShotAllReduceKernel",
    "all_reduce_norm_kernel",
    "allreduce_fusion_kernel",
    "oneshotAllreduceFusionKernel",
    "twoshotAllreduceKernel",
    "moeAllToAllKernel",
    "moeA2ADispatchKernel",
    "moeA2ACombineKernel",
    "helixAllToAllKernel",
    "ulysses_a2a_kernel",
    "mixed_comm",
    "pcie_ipc",
    // Transformer Engine.
    "userbuffers_",
};

bool tp_is_communication_kernel(const char *name)
{
    for (size_t i = 0; i < TP_COUNT(marks); i++)
        if (strstr(name, marks[i]))
            return true;
    return false;
}

bool tp_may_communicate(const char *name)
{
    return strstr(name, "nccl") || tp_is_communication_kernel(name);
}
