#include "agent/context/torch/modes.h"

#include "agent/context/python/objects.h"

enum {
    // Between a mode's handler and the operator lie a few of PyTorch's own wrappers.
    SEARCHED_FRAMES = 6,
};

// A subclass of Tensor has handlers of the same names, and is no mode.
static const char *mode_in(const tp_py_frame *frame, const char *handler, const char *base)
{
    const PyObject *self = tp_python_frame_is(frame, handler, "") ? tp_python_variable(frame, 0) : NULL;
    return tp_py_has_class_named(self, base) ? tp_py_type_name(self) : NULL;
}

struct tp_torch_modes tp_find_torch_modes(const tp_py_frame *innermost)
{
    struct tp_torch_modes modes = {0};
    const tp_py_frame *frame = innermost;
    for (unsigned depth = 0; frame && depth < SEARCHED_FRAMES; depth++, frame = tp_python_caller(frame)) {
        if (!modes.dispatch)
            modes.dispatch = mode_in(frame, "__torch_dispatch__", "TorchDispatchMode");
        if (!modes.function)
            modes.function = mode_in(frame, "__torch_function__", "TorchFunctionMode");
    }
    return modes;
}
