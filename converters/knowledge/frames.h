// The frames of frameworks and libraries that tell what a program is doing. Callable from any thread.
#pragma once

#include "common/words.h"

enum tp_frame_role {
    // A compiler's way in, in Python. Compiled code runs under other frames of the same packages.
    TP_FRAME_COMPILER,
    // A native library that loads kernels.
    TP_FRAME_LOADER,
    // It and the frames within it are there only in the calls that compile a jitted function.
    TP_FRAME_JIT,
    TP_FRAME_OPTIMIZER,
    // It calls a model or a compiled function.
    TP_FRAME_MODEL_CALL,
    // It calls a module's hooks and its forward method.
    TP_FRAME_MODULE_CALL,
    // Its file has another name after each compilation.
    TP_FRAME_GENERATED,
    // It runs a function whose activations are recomputed.
    TP_FRAME_CHECKPOINT,
    // The innermost frame of a thread that waits for a backward pass, and a frame of those that run it.
    TP_FRAME_BACKWARD_CALL,
    TP_FRAME_BACKWARD_THREAD,
    // One of the helper functions that nearly every Triton kernel calls.
    TP_FRAME_KERNEL_LIBRARY,
    // nvcc generates it and its caller, for a kernel.
    TP_FRAME_KERNEL_STUB,
    // It evaluates a model.
    TP_FRAME_EVALUATION,
    // The innermost frame of a thread that is blocked until another thread or process gives it something.
    TP_FRAME_WAIT,
    // A wait within it is for the program's own next batch.
    TP_FRAME_DATA_LOADER,
    // The innermost frame of a thread that is in a collective, or waits for one.
    TP_FRAME_COLLECTIVE,
    // A server loads its model or prepares its graphs.
    TP_FRAME_START_UP,
};

struct tp_frame_sign {
    enum tp_frame_role role;
    // A part of the frame's file, and a glob for its function or symbol.
    const char *file;
    const char *function;
    // What a compiler or loader is doing.
    const char *phrase;
};

// What the names of CPython's native files begin with, and those of its functions that run bytecode.
#define TP_INTERPRETER_FILES TP_WORDS("python", "libpython")
#define TP_INTERPRETER_LOOP "_PyEval_EvalFrame"

#define TP_MODULE_METHOD "forward"

// The frame's first sign of that role, or NULL. Of two signs, the one at the lower address says more.
const struct tp_frame_sign *tp_frame_sign(enum tp_frame_role role, const char *file, const char *function);
// Whether a line of Python calls something that blocks for input, and that has no Python frame of its own.
bool tp_is_waiting_line(const char *source);
// The same for a wait for the GPU.
bool tp_is_gpu_wait_line(const char *source);

// False for "<module>", "<lambda>" and a native frame without a symbol.
static inline bool tp_is_plain_function(const char *function)
{
    return *function && *function != '<';
}
