#include "converters/knowledge/frames.h"

#include "common/glob.h"
#include "converters/knowledge/activities.h"

static const struct tp_frame_sign signs[] = {
    {TP_FRAME_COMPILER, "/torch/_dynamo/convert_frame.py", "*", TP_TORCH_COMPILING},
    {TP_FRAME_COMPILER, "/torch/_inductor/compile_fx.py", "*compile_fx*", TP_TORCH_COMPILING},
    {TP_FRAME_COMPILER, "/jax/_src/compiler.py", "*", TP_JAX_COMPILING},
    {TP_FRAME_COMPILER, "/jax/_src/interpreters/partial_eval.py", "*trace_to_jaxpr*", TP_JAX_COMPILING},
    {TP_FRAME_COMPILER, "/jax/_src/interpreters/pxla.py", "*compil*", TP_JAX_COMPILING},
    {TP_FRAME_COMPILER, "/jax/_src/interpreters/pxla.py", "*lower*", TP_JAX_COMPILING},
    {TP_FRAME_COMPILER, "/triton/compiler/compiler.py", "*compile*", TP_TRITON_COMPILING},
    {TP_FRAME_COMPILER, "/triton/runtime/jit.py", "*_do_compile*", TP_TRITON_COMPILING},
    {TP_FRAME_LOADER, "libcudnn", "*ExecutionPlan*", TP_CUDNN_PLANNING},
    {TP_FRAME_LOADER, "libcudnn", "*", "cuDNN loading kernels"},
    {TP_FRAME_LOADER, "libcublas", "*", "cuBLAS loading kernels"},
    {TP_FRAME_LOADER, "libcufft", "*", "cuFFT building a plan"},
    {TP_FRAME_LOADER, "libnccl", "*", "NCCL loading kernels"},
    {TP_FRAME_LOADER, "xla_cuda_plugin", "*", TP_JAX_COMPILING},
    {TP_FRAME_JIT, "/jax/_src/", "*", NULL},
    {TP_FRAME_OPTIMIZER, "/torch/optim/", "*", NULL},
    {TP_FRAME_MODEL_CALL, "/torch/nn/modules/module.py", "*", NULL},
    {TP_FRAME_MODEL_CALL, "/torch/_dynamo/", "*", NULL},
    {TP_FRAME_MODEL_CALL, "", TP_MODULE_METHOD, NULL},
    {TP_FRAME_MODULE_CALL, "/torch/nn/modules/module.py", "_call_impl", NULL},
    {TP_FRAME_MODULE_CALL, "/torch/nn/modules/module.py", "inner", NULL},
    {TP_FRAME_KERNEL_STUB, "", "__device_stub_*", NULL},
    {TP_FRAME_EVALUATION, "", "*eval*", NULL},
    {TP_FRAME_EVALUATION, "", "*valid*", NULL},
    {TP_FRAME_EVALUATION, "", "val*", NULL},
    {TP_FRAME_EVALUATION, "", "*test*", NULL},
    {TP_FRAME_EVALUATION, "/evaluation_loop.py", "*", NULL},
    {TP_FRAME_WAIT, "/threading.py", "wait*", NULL},
    {TP_FRAME_WAIT, "/selectors.py", "select", NULL},
    {TP_FRAME_WAIT, "/socket.py", "accept", NULL},
    {TP_FRAME_WAIT, "/socket.py", "readinto", NULL},
    {TP_FRAME_WAIT, "/ssl.py", "read", NULL},
    {TP_FRAME_WAIT, "/concurrent/futures/thread.py", "_worker", NULL},
    {TP_FRAME_WAIT, "/multiprocessing/connection.py", "_recv", NULL},
    {TP_FRAME_WAIT, "/multiprocessing/synchronize.py", "*", NULL},
    // With uvloop, the event loop has no frame of its own.
    {TP_FRAME_WAIT, "/asyncio/runners.py", "run", NULL},
    {TP_FRAME_WAIT, "/zmq/", "*", NULL},
    {TP_FRAME_DATA_LOADER, "/torch/utils/data/", "*", NULL},
    {TP_FRAME_DATA_LOADER, "", "__next__", NULL},
    {TP_FRAME_DATA_LOADER, "", "__iter__", NULL},
    {TP_FRAME_COLLECTIVE, "/torch/distributed/distributed_c10d.py", "*", NULL},
    {TP_FRAME_START_UP, "/vllm/v1/engine/core.py", "__init__", NULL},
    {TP_FRAME_START_UP, "/vllm/v1/worker/gpu_worker.py", "init*", NULL},
    {TP_FRAME_START_UP, "/vllm/v1/worker/gpu_worker.py", "load_model", NULL},
    {TP_FRAME_START_UP, "/vllm/v1/worker/gpu_worker.py", "determine_available_memory", NULL},
    {TP_FRAME_START_UP, "/vllm/v1/worker/gpu_worker.py", "compile_or_warm_up_model", NULL},
    {TP_FRAME_START_UP, "/sglang/srt/managers/scheduler.py", "__init__", NULL},
    {TP_FRAME_START_UP, "/tensorrt_llm/", "create_py_executor", NULL},
    {TP_FRAME_GENERATED, "/torchinductor_", "*", NULL},
    {TP_FRAME_CHECKPOINT, "torch/utils/checkpoint.py", "*", NULL},
    // Under both Tensor.backward and torch.autograd.grad.
    {TP_FRAME_BACKWARD_CALL, "", "_engine_run_backward", NULL},
    {TP_FRAME_BACKWARD_THREAD, "", "_ZN5torch8autograd*Engine11thread_*", NULL},
    {TP_FRAME_KERNEL_LIBRARY, "/triton/language/", "*", NULL},
    {TP_FRAME_KERNEL_LIBRARY, "/torch/_inductor/", "*", NULL},
};

const struct tp_frame_sign *tp_frame_sign(enum tp_frame_role role, const char *file, const char *function)
{
    TP_EACH_IN(sign, signs, TP_COUNT(signs))
        if (sign->role == role && strstr(file, sign->file) && tp_glob_match(sign->function, function))
            return sign;
    return NULL;
}

static bool has_any(const char *source, const char *const *calls, size_t count)
{
    TP_EACH_IN(call, calls, count)
        if (strstr(source, *call))
            return true;
    return false;
}

bool tp_is_waiting_line(const char *source)
{
    static const char *const calls[] = {"sleep(", ".get(",   ".recv",  ".accept(", ".wait(",
                                        ".poll(", "select(", "input(", "stdin"};
    return has_any(source, calls, TP_COUNT(calls));
}

bool tp_is_gpu_wait_line(const char *source)
{
    static const char *const calls[] = {"synchronize(", ".item()", ".cpu()", ".tolist()"};
    return has_any(source, calls, TP_COUNT(calls));
}
