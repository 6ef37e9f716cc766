// Finds the dispatch and function modes through which an operator was called. PyTorch takes a mode off its
// stack while it handles a call, so they are found among the thread's Python frames.
#pragma once

#include "agent/context/python/stack.h"

// The names of their classes, or NULL. They live as long as the frames.
struct tp_torch_modes {
    const char *dispatch;
    const char *function;
};

// innermost comes from tp_python_frames_begin, and may be NULL.
struct tp_torch_modes tp_find_torch_modes(const tp_py_frame *innermost);
