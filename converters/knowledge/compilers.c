#include "converters/knowledge/compilers.h"

#include "common/count.h"

#include <string.h>

// Parts of a frame's file and function.
struct sign {
    const char *file;
    const char *function;
    const char *phrase;
};

#define TORCH_COMPILE "torch.compile compiling"
#define JAX_COMPILE "JAX tracing and compiling"
#define TRITON_COMPILE "Triton compiling or loading a kernel"

// Compiled code runs under other frames of the same packages, so each sign is a compiler's way in.
static const struct sign python_signs[] = {
    {"/torch/_dynamo/convert_frame.py", "", TORCH_COMPILE},
    {"/torch/_inductor/compile_fx.py", "compile_fx", TORCH_COMPILE},
    {"/jax/_src/compiler.py", "", JAX_COMPILE},
    {"/jax/_src/interpreters/partial_eval.py", "trace_to_jaxpr", JAX_COMPILE},
    {"/jax/_src/interpreters/pxla.py", "compil", JAX_COMPILE},
    {"/jax/_src/interpreters/pxla.py", "lower", JAX_COMPILE},
    {"/triton/compiler/compiler.py", "compile", TRITON_COMPILE},
    {"/triton/runtime/jit.py", "_do_compile", TRITON_COMPILE},
};

static const struct sign native_signs[] = {
    {"libcudnn", "ExecutionPlan", "cuDNN building a plan"},
    {"libcudnn", "", "cuDNN loading kernels"},
    {"libcublas", "", "cuBLAS loading kernels"},
    {"libcufft", "", "cuFFT building a plan"},
    {"libnccl", "", "NCCL loading kernels"},
    {"xla_cuda_plugin", "", JAX_COMPILE},
};

static const char *first_sign(const struct tp_stack *stack, const struct sign *signs, size_t count)
{
    for (const struct sign *sign = signs; stack && sign < signs + count; sign++) {
        for (size_t i = 0; i < stack->depth; i++) {
            const Tpagent__Location *frame = stack->locations[i]->facts;
            if (strstr(frame->file, sign->file) && strstr(frame->function, sign->function))
                return sign->phrase;
        }
    }
    return NULL;
}

const char *tp_compiler_of(const struct tp_stack *python)
{
    return first_sign(python, python_signs, TP_COUNT(python_signs));
}

const char *tp_loader_of(const struct tp_module *module)
{
    const char *phrase = tp_compiler_of(module->python_stack);
    if (!phrase && module->facts->triton)
        phrase = TRITON_COMPILE;
    return phrase ? phrase : first_sign(module->native_stack, native_signs, TP_COUNT(native_signs));
}
