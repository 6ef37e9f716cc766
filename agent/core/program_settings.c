#include "agent/core/program_settings.h"

#include "agent/core/channel/queue.h"
#include "agent/core/identity.h"
#include "agent/core/libraries.h"
#include "agent/core/settings.h"

#include <sched.h>
#include <stdio.h>

// Whole names only, and none that holds a path, an address or a credential.
static const char *const variables[] = {
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_CACHE_DISABLE",
    "CUDA_FORCE_PTX_JIT",
    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
    "NVIDIA_TF32_OVERRIDE",
    "CUBLAS_WORKSPACE_CONFIG",
    "CUBLASLT_WORKSPACE_SIZE",
    "CUBLASLT_LOG_LEVEL",
    "CUDNN_LOGLEVEL_DBG",
    "CUDNN_CONV_WSCAP_DBG",

    "NCCL_ALGO",
    "NCCL_PROTO",
    "NCCL_P2P_DISABLE",
    "NCCL_P2P_LEVEL",
    "NCCL_SHM_DISABLE",
    "NCCL_IB_DISABLE",
    "NCCL_NET_GDR_LEVEL",
    "NCCL_NVLS_ENABLE",
    "NCCL_MIN_NCHANNELS",
    "NCCL_MAX_NCHANNELS",
    "NCCL_BUFFSIZE",
    "NCCL_DEBUG",

    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "PYTORCH_JIT",
    "PYTORCH_TUNABLEOP_ENABLED",
    "TORCH_CUDA_SANITIZER",
    "TORCH_CUDNN_V8_API_DISABLED",
    "TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT",
    "TORCH_BLAS_PREFER_CUBLASLT",
    "TORCH_DISTRIBUTED_DEBUG",
    "TORCH_NCCL_BLOCKING_WAIT",
    "TORCH_NCCL_NAN_CHECK",
    "TORCH_COMPILE_DISABLE",
    "TORCHDYNAMO_DISABLE",
    "TORCHINDUCTOR_MAX_AUTOTUNE",
    "TRITON_DEBUG",

    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",

    "JAX_DISABLE_JIT",
    "JAX_ENABLE_X64",
    "JAX_DEBUG_NANS",
    "JAX_DEBUG_INFS",
    "JAX_DEFAULT_MATMUL_PRECISION",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
};

static bool send(enum tp_message_kind kind, uint64_t time_ns, const char *name, const char *value)
{
    struct tp_setting_message message = {.time_ns = time_ns, .name = name};
    char *end = mempcpy(message.value, value, strnlen(value, sizeof message.value - 1));
    return tp_send(kind, 0, &message, (size_t)(end + 1 - (char *)&message));
}

bool tp_send_setting(uint64_t time_ns, const char *name, const char *value)
{
    return send(TP_MESSAGE_SETTING, time_ns, name, value);
}

// Some of XLA's flags take a path, so only plain words and numbers are kept as values.
static void send_xla_flags(const char *flags)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_,+-";
    char kept[TP_SETTING_BYTES] = "";
    for (size_t length; *(flags += strspn(flags, " \t\r\n")); flags += length) {
        length = strcspn(flags, " \t\r\n");
        size_t name = strspn(flags, plain), used = strlen(kept);
        bool is_plain =
            name == length || (flags[name] == '=' && name + 1 + strspn(flags + name + 1, plain) == length);
        if (tp_starts_with(flags, "--xla_"))
            snprintf(kept + used, sizeof kept - used, "%s%.*s", used ? " " : "",
                     (int)(is_plain ? length : name), flags);
    }
    tp_send_setting(tp_identity.start_ns, "XLA_FLAGS", kept);
}

static const char *value_of(const char *variable)
{
    const char *value = tp_getenv(variable);
    return value ? value : "";
}

void tp_send_variables(void)
{
    for (size_t i = 0; i < TP_COUNT(variables); i++)
        tp_send_setting(tp_identity.start_ns, variables[i], value_of(variables[i]));
    send_xla_flags(value_of("XLA_FLAGS"));
}

void tp_send_cpu_count(void)
{
    static int sent;
    cpu_set_t cpus[4];
    if (sched_getaffinity((pid_t)tp_identity.pid, sizeof cpus, cpus) != 0)
        return;
    int count = CPU_COUNT_S(sizeof cpus, cpus);
    char text[16];
    snprintf(text, sizeof text, "%d", count);
    if (count != sent && tp_send_setting(tp_now(), "cpus", text))
        sent = count;
}

static int send_if_nvidia(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    static struct {
        const char *name;
        const char *file;
        bool is_sent;
    } libraries[] = {{.name = "cublas", .file = "libcublas.so."},
                     {.name = "cudnn", .file = "libcudnn.so."},
                     {.name = "nccl", .file = "libnccl.so."}};
    for (size_t i = 0; i < TP_COUNT(libraries); i++)
        if (!libraries[i].is_sent && tp_starts_with(tp_base_name(object->dlpi_name), libraries[i].file))
            libraries[i].is_sent = send(TP_MESSAGE_LIBRARY, tp_now(), libraries[i].name, object->dlpi_name);
    return 0;
}

void tp_send_nvidia_libraries(void)
{
    tp_walk_libraries(send_if_nvidia, NULL);
}
