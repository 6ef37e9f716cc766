#include "converters/knowledge/settings.h"

#include "common/text.h"
#include "converters/knowledge/activities.h"

#include <strings.h>

enum {
    FEW = 4,
};

#define IDLE TP_PART_ENTRY(TP_ENTRY_IDLE)
#define KERNELS TP_PART_ENTRY(TP_ENTRY_COMPUTE)
#define NETWORK TP_PART_ENTRY(TP_ENTRY_COMMUNICATION)
#define ALLOCATOR TP_PART_CAUSE(TP_CAUSE_ALLOCATOR)
#define LOADING TP_PART_CAUSE(TP_CAUSE_LOADING)
#define LAUNCHES (TP_PART_CAUSE(TP_CAUSE_LAUNCH_RATE) | TP_PART_CAUSE(TP_CAUSE_LAUNCH_LATENCY))
// A wait's time is that of the code after it.
#define HOST_CODE (TP_PART_CAUSE(TP_CAUSE_HOST_CODE) | TP_PART_CAUSE(TP_CAUSE_WAIT))
#define GEMM TP_PART_KIND(TP_KIND_GEMM)
#define CONVOLUTION TP_PART_KIND(TP_KIND_CONVOLUTION)
#define ATTENTION TP_PART_KIND(TP_KIND_ATTENTION)

#define WHEN_ON(setting) .name = (setting), .slow = TP_SLOW_WHEN_ON, .parts
#define WHEN(setting, text) .name = (setting), .slow = TP_SLOW_AT_VALUE, .value = (text), .parts
#define ANY(setting) .name = (setting), .parts
#define COSTLY .is_costly = true
#define UNSET "Unset it."

const struct tp_setting_rule tp_setting_rules[] = {
    // Aids to debugging.
    {WHEN("CUDA_LAUNCH_BLOCKING", "1") = IDLE, "every launch waits for its kernel", UNSET, COSTLY},
    {WHEN_ON("torch.autograd.detect_anomaly") =
         IDLE | TP_PART_KIND(TP_KIND_REDUCTION) | TP_PART_KIND(TP_KIND_ELEMENTWISE),
     "anomaly detection checks every gradient", "Turn it off.", COSTLY},
    {WHEN("PYTORCH_NO_CUDA_MEMORY_CACHING", "1") = IDLE, "every tensor is allocated by the driver", UNSET,
     COSTLY},
    {WHEN_ON("TORCH_CUDA_SANITIZER") = IDLE, "every operator is checked for races", UNSET, COSTLY},
    {WHEN_ON("torch.profiler") = IDLE, "a profiler records every operator", "Profile only a few steps.",
     COSTLY},
    {WHEN_ON("torch.dispatch_mode") = HOST_CODE | LAUNCHES, "every operator goes through Python",
     "Leave the mode before the loop.", COSTLY},
    {WHEN_ON("torch.function_mode") = HOST_CODE | LAUNCHES,
     "every torch function goes through the mode's Python", "Leave the mode before the loop."},
    {WHEN("torch.cuda.sync_debug_mode", "warn") = HOST_CODE, "every wait raises a warning", "Turn it off."},
    {WHEN("TORCH_DISTRIBUTED_DEBUG", "DETAIL") = IDLE | NETWORK, "the ranks check every collective first",
     UNSET, COSTLY},
    {WHEN_ON("TORCH_NCCL_BLOCKING_WAIT") = IDLE | NETWORK, "the host waits for every collective", UNSET},
    {WHEN_ON("TORCH_NCCL_NAN_CHECK") = KERNELS, "every collective's input is checked", UNSET},
    {WHEN("NCCL_DEBUG", "TRACE") = IDLE | NETWORK, "NCCL logs its calls", "Set it to WARN."},
    {WHEN_ON("CUBLASLT_LOG_LEVEL") = IDLE, "cuBLAS logs its calls", UNSET},
    {WHEN("CUDNN_LOGLEVEL_DBG", "3") = IDLE, "cuDNN logs its calls", UNSET},
    {WHEN("TRITON_DEBUG", "1") = KERNELS, "Triton's kernels check their assertions", UNSET},
    {WHEN_ON("JAX_DEBUG_NANS") = IDLE | TP_PART_ENTRY(TP_ENTRY_COPY), "the host checks every result", UNSET,
     COSTLY},
    {WHEN_ON("JAX_DEBUG_INFS") = IDLE | TP_PART_ENTRY(TP_ENTRY_COPY), "the host checks every result", UNSET,
     COSTLY},

    // Compiling, searching and allocating.
    {WHEN_ON("JAX_DISABLE_JIT") = IDLE | KERNELS, "every operation runs by itself", UNSET, COSTLY},
    {WHEN("TORCH_COMPILE_DISABLE", "1") = IDLE | KERNELS, "torch.compile does nothing", UNSET},
    {WHEN("TORCHDYNAMO_DISABLE", "1") = IDLE | KERNELS, "torch.compile does nothing", UNSET},
    {WHEN("PYTORCH_JIT", "0") = IDLE | KERNELS, "TorchScript does nothing", UNSET},
    {WHEN_ON("torch.backends.cudnn.benchmark") = IDLE | CONVOLUTION,
     "cuDNN times its algorithms for every new shape", "Turn it off, or pad to a few shapes.",
     .call = TP_CUDNN_SEARCHING},
    {WHEN_ON("PYTORCH_TUNABLEOP_ENABLED") = IDLE | GEMM, "matrix products are tuned for every new shape",
     UNSET, .call = "cuEventSynchronize"},
    {WHEN("CUDA_CACHE_DISABLE", "1") = LOADING, "the driver keeps no compiled code", UNSET},
    {WHEN("CUDA_FORCE_PTX_JIT", "1") = LOADING | KERNELS, "the driver compiles every kernel from PTX", UNSET},
    {WHEN("XLA_PYTHON_CLIENT_ALLOCATOR", "platform") = IDLE, "every array is allocated by the driver", UNSET,
     COSTLY},

    // The choice of kernels.
    {WHEN("torch.backends.cuda.matmul.allow_tf32", "False") = GEMM,
     "float32 products do not use tensor cores", "Call torch.set_float32_matmul_precision('high')."},
    {WHEN("torch.backends.cudnn.allow_tf32", "False") = CONVOLUTION,
     "float32 convolutions do not use tensor cores", "Turn it on."},
    {WHEN("NVIDIA_TF32_OVERRIDE", "0") = GEMM | CONVOLUTION, "float32 work does not use tensor cores", UNSET},
    {WHEN_ON("JAX_ENABLE_X64") = KERNELS, "arrays are float64 by default",
     "Unset it, or give arrays their type."},
    {WHEN_ON("torch.use_deterministic_algorithms") = KERNELS | TP_PART_CAUSE(TP_CAUSE_LAUNCH_RATE),
     "operators take slower, repeatable paths", "Turn it off unless runs must be identical."},
    {WHEN("torch.backends.cudnn.enabled", "False") =
         CONVOLUTION | TP_PART_KIND(TP_KIND_NORMALIZATION) | TP_PART_CAUSE(TP_CAUSE_LAUNCH_RATE),
     "PyTorch's own kernels stand in for cuDNN's", "Turn it on."},
    {WHEN_ON("torch.backends.cudnn.deterministic") = CONVOLUTION, "cuDNN leaves out some fast algorithms",
     "Turn it off unless runs must be identical."},
    {WHEN("torch.backends.cudnn.benchmark", "False") = CONVOLUTION, "cuDNN guesses the best algorithm",
     "Turn it on if shapes are fixed."},
    {WHEN("torch.backends.cuda.flash_sdp_enabled", "False") = ATTENTION, "attention takes another back end",
     "Allow it."},
    {WHEN("torch.backends.cuda.cudnn_sdp_enabled", "False") = ATTENTION, "attention takes another back end",
     "Allow it."},
    {WHEN("torch.backends.cuda.mem_efficient_sdp_enabled", "False") = ATTENTION,
     "attention takes another back end", "Allow it."},
    {WHEN("torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction", "False") = GEMM,
     "cuBLAS leaves out some fast kernels", "Turn it on."},
    {WHEN("torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction", "False") = GEMM,
     "cuBLAS leaves out some fast kernels", "Turn it on."},
    {WHEN("torch.backends.cuda.matmul.allow_fp16_accumulation", "False") = GEMM,
     "float16 products add up in float32", "Turn it on if the precision allows."},

    // The machine.
    {WHEN("NCCL_P2P_DISABLE", "1") = NETWORK, "GPUs talk through the host's memory", UNSET},
    {WHEN("NCCL_SHM_DISABLE", "1") = NETWORK, "GPUs without a direct link talk through the network", UNSET},
    {WHEN("NCCL_IB_DISABLE", "1") = NETWORK, "nodes talk through sockets", UNSET},
    {"cpus", TP_SLOW_WHEN_FEW, .parts = IDLE, "the program's threads share fewer cores",
     "Check its CPU affinity."},

    // Either value may be the slower one.
    {ANY("PYTORCH_ALLOC_CONF") = ALLOCATOR},
    {ANY("PYTORCH_CUDA_ALLOC_CONF") = ALLOCATOR},
    {ANY("CUDA_MODULE_LOADING") = LOADING},
    {ANY("CUDA_DEVICE_MAX_CONNECTIONS") = NETWORK | TP_PART_CAUSE(TP_CAUSE_LAUNCH_LATENCY)},
    {ANY("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE") = KERNELS},
    {ANY("CUBLAS_WORKSPACE_CONFIG") = GEMM},
    {ANY("CUBLASLT_WORKSPACE_SIZE") = GEMM},
    {ANY("TORCH_BLAS_PREFER_CUBLASLT") = GEMM},
    {ANY("TORCHINDUCTOR_MAX_AUTOTUNE") = KERNELS | LOADING},
    {ANY("JAX_DEFAULT_MATMUL_PRECISION") = GEMM | CONVOLUTION},
    {ANY("CUDNN_CONV_WSCAP_DBG") = CONVOLUTION},
    {ANY("TORCH_CUDNN_V8_API_DISABLED") = CONVOLUTION},
    {ANY("TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT") = LOADING},
    {ANY("torch.backends.cuda.math_sdp_enabled") = ATTENTION},
    {ANY("XLA_FLAGS") = KERNELS | NETWORK | LAUNCHES},
    {ANY("NCCL_ALGO") = NETWORK},
    {ANY("NCCL_PROTO") = NETWORK},
    {ANY("NCCL_P2P_LEVEL") = NETWORK},
    {ANY("NCCL_NET_GDR_LEVEL") = NETWORK},
    {ANY("NCCL_NVLS_ENABLE") = NETWORK},
    {ANY("NCCL_MIN_NCHANNELS") = NETWORK},
    {ANY("NCCL_MAX_NCHANNELS") = NETWORK},
    {ANY("NCCL_BUFFSIZE") = NETWORK},
    {ANY("OMP_NUM_THREADS") = HOST_CODE},
    {ANY("MKL_NUM_THREADS") = HOST_CODE},
    {ANY("OPENBLAS_NUM_THREADS") = HOST_CODE},
    {ANY("torch.num_threads") = HOST_CODE},

    // Versions.
    {ANY("vllm") = IDLE | KERNELS | NETWORK},
    {ANY("sglang") = IDLE | KERNELS | NETWORK},
    {ANY("tensorrt_llm") = IDLE | KERNELS | NETWORK},
    {ANY("transformers") = IDLE | KERNELS},
    {ANY("diffusers") = IDLE | KERNELS},
    {ANY("deepspeed") = IDLE | KERNELS | NETWORK},
    {ANY("accelerate") = IDLE | NETWORK},
    {ANY("lightning") = IDLE},
    {ANY("pytorch_lightning") = IDLE},
    {ANY("torch") = IDLE | KERNELS | NETWORK},
    {ANY("jax") = IDLE | KERNELS | NETWORK},
    {ANY("jaxlib") = IDLE | KERNELS | NETWORK},
    {ANY("triton") = KERNELS | LOADING | TP_PART_CAUSE(TP_CAUSE_LAUNCH_RATE)},
    {ANY("transformer_engine") = KERNELS},
    {ANY("flash_attn") = ATTENTION},
    {ANY("cudnn") = CONVOLUTION | ATTENTION | LOADING},
    {ANY("cublas") = GEMM},
    {ANY("nccl") = NETWORK},
    {ANY("driver") = LAUNCHES | LOADING | ALLOCATOR},
    {ANY("python") = HOST_CODE | TP_PART_CAUSE(TP_CAUSE_LAUNCH_RATE) |
                     TP_PART_CAUSE(TP_CAUSE_GARBAGE_COLLECTION) | TP_PART_CAUSE(TP_CAUSE_GIL)},
};

const size_t tp_setting_rule_count = TP_COUNT(tp_setting_rules);

static bool is_on(const char *value)
{
    static const char *const off[] = {"", "0", "false", "f", "off", "no", "n"};
    for (size_t i = 0; i < TP_COUNT(off); i++)
        if (strcasecmp(value, off[i]) == 0)
            return false;
    return true;
}

bool tp_is_slow_value(const struct tp_setting_rule *rule, const char *value)
{
    switch (rule->slow) {
    case TP_SLOW_WHEN_ON:
        return is_on(value);
    case TP_SLOW_AT_VALUE:
        return strcasecmp(value, rule->value) == 0;
    case TP_SLOW_WHEN_FEW:
        return strtod(value, NULL) <= FEW;
    case TP_SLOW_UNKNOWN:
        break;
    }
    return false;
}

bool tp_can_be_slower(const struct tp_setting_rule *rule, const char *value, const char *other)
{
    if (rule->slow == TP_SLOW_UNKNOWN)
        return strcmp(value, other) != 0;
    if (rule->slow == TP_SLOW_WHEN_FEW)
        return tp_is_slow_value(rule, value) && 2 * strtod(value, NULL) <= strtod(other, NULL);
    return tp_is_slow_value(rule, value) && !tp_is_slow_value(rule, other);
}

const char *tp_unset_word(const char *name)
{
    return tp_starts_with(name, "torch.") ? "off" : "unset";
}
