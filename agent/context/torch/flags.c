#include "agent/context/torch/flags.h"

#include "agent/core/identity.h"
#include "agent/core/libraries.h"
#include "agent/core/thread.h"

#include <dlfcn.h>

// Values of at::Float32Backend, Float32Op and Float32Precision.
enum {
    CUDA_BACKEND = 1,
    CONVOLUTION = 1,
    MATMUL = 3,
    TF32 = 2,
};

static const char *const truths[] = {"False", "True", NULL};
static const char *const sync_modes[] = {"default", "warn", "error", NULL};
static const char *const profilers[] = {"", "legacy", "on", "emit_nvtx", "emit_itt", NULL};

static struct {
    const void *context;
    // From 2.10, a reduction's getter returns an enum under the same symbol.
    bool has_reduction_options;
    // NULL before 2.10.
    int (*precision)(const void *context, int backend, int operation);
    void *symbols[TP_TORCH_FLAGS];
} torch;

static int read_getter(void *symbol)
{
    return ((uint8_t(*)(const void *))symbol)(torch.context);
}

static int read_reduction(void *symbol)
{
    return torch.has_reduction_options ? !read_getter(symbol) : read_getter(symbol);
}

static int read_matmul_tf32(void *symbol)
{
    return torch.precision ? torch.precision(torch.context, CUDA_BACKEND, MATMUL) == TF32
                           : read_getter(symbol);
}

static int read_cudnn_tf32(void *symbol)
{
    return torch.precision ? torch.precision(torch.context, CUDA_BACKEND, CONVOLUTION) == TF32
                           : read_getter(symbol);
}

static int read_byte(void *symbol)
{
    return *(const volatile uint8_t *)symbol;
}

static int read_integer(void *symbol)
{
    return *(const volatile int *)symbol;
}

static int read_result(void *symbol)
{
    return ((int (*)(void))symbol)();
}

// PyTorch's own getter would set up the thread's pool. Until then, OpenMP's answer is right only for the
// thread that imported it.
static int read_threads(void *symbol)
{
    const struct tp_thread *thread = tp_thread();
    return thread && thread->id == tp_identity.pid ? read_result(symbol) : TP_FLAG_UNKNOWN;
}

#define CONTEXT(name) "_ZNK2at7Context" name

static const struct {
    struct tp_torch_flag flag;
    int (*read)(void *symbol);
    const char *symbol;
} flags[] = {
    {{"torch.autograd.detect_anomaly", false, truths, true},
     read_byte,
     "_ZN5torch8autograd11AnomalyMode8_enabledE"},
    {{"torch.profiler", 0, profilers, true}, read_result, "_ZN5torch8profiler4impl12profilerTypeEv"},
    {{"torch.cuda.sync_debug_mode", 0, sync_modes, false},
     read_integer,
     "_ZZN3c104cuda13warning_stateEvE14warning_state_"},
    {{"torch.num_threads", TP_FLAG_UNKNOWN, NULL, false}, read_threads, "omp_get_max_threads"},
#define SWITCH(name, usual, read, getter)                                                                    \
    {                                                                                                        \
        {"torch." name, usual, truths, false}, read, CONTEXT(getter)                                         \
    }
    SWITCH("use_deterministic_algorithms", false, read_getter, "23deterministicAlgorithmsEv"),
    SWITCH("backends.cudnn.enabled", true, read_getter, "16userEnabledCuDNNEv"),
    SWITCH("backends.cudnn.benchmark", false, read_getter, "14benchmarkCuDNNEv"),
    SWITCH("backends.cudnn.deterministic", false, read_getter, "18deterministicCuDNNEv"),
    SWITCH("backends.cudnn.allow_tf32", true, read_cudnn_tf32, "14allowTF32CuDNNEv"),
    SWITCH("backends.cuda.matmul.allow_tf32", false, read_matmul_tf32, "15allowTF32CuBLASEv"),
    SWITCH("backends.cuda.matmul.allow_fp16_reduced_precision_reduction", true, read_reduction,
           "24allowFP16ReductionCuBLASEv"),
    SWITCH("backends.cuda.matmul.allow_bf16_reduced_precision_reduction", true, read_reduction,
           "24allowBF16ReductionCuBLASEv"),
    SWITCH("backends.cuda.matmul.allow_fp16_accumulation", false, read_getter,
           "27allowFP16AccumulationCuBLASEv"),
    SWITCH("backends.cuda.flash_sdp_enabled", true, read_getter, "19userEnabledFlashSDPEv"),
    SWITCH("backends.cuda.mem_efficient_sdp_enabled", true, read_getter, "26userEnabledMemEfficientSDPEv"),
    SWITCH("backends.cuda.cudnn_sdp_enabled", true, read_getter, "19userEnabledCuDNNSDPEv"),
    SWITCH("backends.cuda.math_sdp_enabled", true, read_getter, "18userEnabledMathSDPEv"),
};
_Static_assert(TP_COUNT(flags) == TP_TORCH_FLAGS, "a row for each flag");

void tp_torch_flags_find(void)
{
    void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    void *cuda = dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    const void *(*context)(void) = library ? dlsym(library, "_ZN2at13globalContextEv") : NULL;
    if (context) {
        torch.context = context();
        torch.has_reduction_options =
            dlsym(library, "_ZN2at7Context27setAllowFP16ReductionCuBLASEbb") != NULL;
        torch.precision = dlsym(library, CONTEXT("16float32PrecisionENS_14Float32BackendENS_9Float32OpE"));
        // The older getters of TF32 throw from 2.9 on, where cuDNN's also gained an argument.
        bool has_safe_getters = dlsym(library, CONTEXT("14allowTF32CuDNNEv")) != NULL;
        for (size_t i = 0; i < TP_COUNT(flags); i++) {
            void *symbol = dlsym(library, flags[i].symbol);
            torch.symbols[i] = symbol || !cuda ? symbol : dlsym(cuda, flags[i].symbol);
            if ((flags[i].read == read_matmul_tf32 || flags[i].read == read_cudnn_tf32) && !has_safe_getters)
                torch.symbols[i] = torch.precision;
        }
    }
    tp_clear_loader_error();
}

const struct tp_torch_flag *tp_torch_flag(size_t index)
{
    return &flags[index].flag;
}

int tp_torch_flag_value(size_t index)
{
    return torch.symbols[index] ? flags[index].read(torch.symbols[index]) : TP_FLAG_UNKNOWN;
}
