// Finds the modules and the generated code among the calling thread's Python frames. Neither has a callback.
#pragma once

#include "agent/context/python/stack.h"

enum {
    TP_MAX_MODEL_FRAMES = 64,
};

struct tp_model_frame {
    const tp_py_frame *frame;
    // The module that it calls. NULL for a frame of Inductor's generated code.
    const PyObject *module;
    // The module was entered by its forward method, and not by a call.
    bool is_direct;
};

struct tp_model_frames {
    const tp_py_frame *innermost;
    // torch.compile is tracing, so operators get stand-ins for tensors.
    bool is_compiling;
    unsigned count;
    // Outermost first.
    struct tp_model_frame items[TP_MAX_MODEL_FRAMES];
};

// innermost comes from tp_python_frames_begin, and may be NULL.
void tp_find_model_frames(const tp_py_frame *innermost, struct tp_model_frames *frames);

// The address of the optimizer whose step is beginning, or 0. It only tells optimizers apart.
uintptr_t tp_find_optimizer(const tp_py_frame *innermost);
