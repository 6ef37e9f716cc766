#include "converters/knowledge/start_up.h"

#include "common/glob.h"
#include "common/text.h"
#include "converters/knowledge/activities.h"

#define COMPILING "compiling with "
#define CACHE "'s cache"
#define WEIGHTS "loading weights"
#define BUILDING "building the model"
#define NCCL "setting up NCCL"
#define DYNAMO COMPILING "Dynamo"
#define INDUCTOR COMPILING "Inductor"
#define TRITON COMPILING "Triton"
#define XLA COMPILING "XLA"
#define DYNAMO_CACHE "loading from Dynamo" CACHE
#define INDUCTOR_CACHE "loading from Inductor" CACHE
#define TRITON_CACHE "loading from Triton" CACHE
#define XLA_CACHE "loading from XLA" CACHE
#define CONFIGURATION "reading configuration and tokenizers"
#define DATA "preparing data"
#define KV_CACHE "setting up the KV cache"

// The first that matches counts.
static const struct {
    // A part of the frame's file, and a glob for its function.
    const char *file;
    const char *function;
    const char *activity;
} signs[] = {
    {"<frozen importlib._bootstrap", "*", TP_IMPORTS},
    {"/importlib/metadata/", "*", TP_IMPORTS},

    {"/torch/cuda/__init__.py", "_lazy_init", TP_CREATING_CONTEXT},
    {"/torch/cuda/__init__.py", "is_available", TP_CREATING_CONTEXT},
    {"/torch/cuda/__init__.py", "*device_count*", TP_CREATING_CONTEXT},
    {"/torch/cuda/__init__.py", "set_device", TP_CREATING_CONTEXT},
    {"/jax/_src/xla_bridge.py", "*backend*", TP_CREATING_CONTEXT},

    {"/torch/serialization.py", "load", WEIGHTS},
    {"/safetensors/", "load*", WEIGHTS},
    {"/torch/distributed/checkpoint/", "*load*", WEIGHTS},
    {"/torch/nn/modules/module.py", "load_state_dict", WEIGHTS},
    {"/torch/nn/modules/module.py", "_apply", WEIGHTS},
    {"/transformers/modeling_utils.py", "from_pretrained", WEIGHTS},
    {"/diffusers/", "from_pretrained", WEIGHTS},
    {"/huggingface_hub/", "*download*", WEIGHTS},
    {"/orbax/", "*restore*", WEIGHTS},
    {"/vllm/model_executor/model_loader/", "initialize_model", BUILDING},
    {"/vllm/", "load_model", WEIGHTS},
    {"/sglang/", "load_model", WEIGHTS},
    {"/tensorrt_llm/", "load_weights", WEIGHTS},
    {"/torch/nn/init.py", "*", BUILDING},
    {"/torch/nn/modules/", "__init__", BUILDING},
    {"/transformers/", "*from_config", BUILDING},
    {"/peft/", "get_peft_model", BUILDING},
    {"/timm/", "create_model", BUILDING},
    {"/flax/", "init*", BUILDING},

    {"/torch/distributed/distributed_c10d.py", "*", NCCL},
    {"/torch/distributed/device_mesh.py", "*init*", NCCL},
    {"/torch/nn/parallel/distributed.py", "__init__", NCCL},
    {"/vllm/distributed/", "init*", NCCL},
    {"/sglang/srt/distributed/", "init*", NCCL},
    {"/jax/_src/distributed.py", "initialize", NCCL},

    {"/triton/runtime/autotuner.py", "_bench", TP_AUTOTUNING},
    {"/torch/_inductor/runtime/triton_heuristics.py", "*autotun*", TP_AUTOTUNING},
    {"/torch/_inductor/runtime/benchmarking.py", "*", TP_AUTOTUNING},
    {"/torch/_inductor/select_algorithm.py", "*benchmark*", TP_AUTOTUNING},
    {"/torch/_inductor/autotune_process.py", "*", TP_AUTOTUNING},
    {"/flashinfer/autotuner.py", "*", TP_AUTOTUNING},

    // Triton's compile() looks in the cache first, and goes on to these only if that has nothing.
    {"/triton/compiler/compiler.py", "make_ir", TRITON},
    {"/triton/backends/nvidia/compiler.py", "make_*", TRITON},
    {"/triton/runtime/build.py", "_build", TRITON},
    {"/triton/compiler/compiler.py", "*", TRITON_CACHE},
    {"/triton/runtime/jit.py", "*_do_compile*", TRITON_CACHE},
    {"/triton/runtime/jit.py", "create_binder", TRITON_CACHE},
    {"/triton/runtime/build.py", "*", TRITON_CACHE},
    // Inductor's worker processes run Triton.
    {"/torch/_inductor/async_compile.py", "*wait*", TRITON},
    {"/torch/_inductor/codecache.py", "load_with_key", INDUCTOR_CACHE},
    {"/torch/_inductor/codecache.py", "cache_hit_post_compile", INDUCTOR_CACHE},
    {"/_aot_autograd/autograd_cache.py", "try_load", INDUCTOR_CACHE},
    {"/torch/_inductor/standalone_compile.py", "*load*", INDUCTOR_CACHE},
    {"/torch/_inductor/standalone_compile.py", "deserialize", INDUCTOR_CACHE},
    {"/torch/_inductor/standalone_compile.py", "standalone_compile", INDUCTOR},
    {"/torch/_inductor/compile_fx.py", "*compile*", INDUCTOR},
    {"/vllm/compilation/", "load*", INDUCTOR_CACHE},
    {"/vllm/compilation/", "*_load_*", DYNAMO_CACHE},

    {"/torch/_dynamo/aot_compile.py", "deserialize", DYNAMO_CACHE},
    {"/torch/_dynamo/aot_compile.py", "aot_compile*", DYNAMO},
    {"/torch/_dynamo/aot_compile.py", "save*", DYNAMO},
    {"/torch/_dynamo/convert_frame.py", "*", DYNAMO},
    {"/jax/_src/compilation_cache.py", "get_*", XLA_CACHE},
    {"/jax/_src/compiler.py", "*", XLA},
    {"/jax/_src/interpreters/partial_eval.py", "*trace_to_jaxpr*", XLA},
    {"/jax/_src/interpreters/pxla.py", "*compil*", XLA},
    {"/jax/_src/interpreters/pxla.py", "*lower*", XLA},
    {"/torch/utils/cpp_extension.py", "*", COMPILING "nvcc"},
    {"/cupy/cuda/compiler.py", "*", COMPILING "NVRTC"},

    {"/torch/cuda/graphs.py", "__e*__", TP_CAPTURING},
    {"/torch/cuda/graphs.py", "make_graphed_callables", TP_CAPTURING},
    {"/torch/_inductor/cudagraph_trees.py", "record_function", TP_CAPTURING},
    {"/vllm/", "capture*", TP_CAPTURING},
    {"/sglang/", "capture*", TP_CAPTURING},

    {"/vllm/", "*warm*up*", TP_WARMING_UP},
    {"/vllm/", "profile_run", TP_WARMING_UP},
    {"/vllm/", "determine_available_memory", TP_WARMING_UP},
    {"/sglang/", "*warm*up*", TP_WARMING_UP},
    {"/tensorrt_llm/", "*warm*up*", TP_WARMING_UP},
    {"/vllm/", "*kv_cache*", KV_CACHE},
    {"/sglang/", "init_memory_pool", KV_CACHE},

    {"/transformers/", "from_pretrained", CONFIGURATION},
    {"/vllm/", "create_engine_config", CONFIGURATION},
    {"/site-packages/datasets/", "*", DATA},
    {"/torchvision/datasets/", "__init__", DATA},
};

const char *tp_start_up_activity(const char *file, const char *function)
{
    TP_EACH_IN(sign, signs, TP_COUNT(signs))
        if (strstr(file, sign->file) && tp_glob_match(sign->function, function))
            return sign->activity;
    return NULL;
}

bool tp_is_compiling(const char *activity)
{
    return activity && tp_starts_with(activity, COMPILING);
}

const char *tp_compiler_in(const char *activity)
{
    return activity + strlen(COMPILING);
}

bool tp_loads_from_cache(const char *activity)
{
    return activity && tp_ends_with(activity, CACHE);
}
