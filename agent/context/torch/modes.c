#include "agent/context/torch/modes.h"

#include "agent/context/python/objects.h"

enum {
    // Between a mode's handler and the operator lie a few of PyTorch's own wrappers.
    SEARCHED_FRAMES = 6,
    // Offsets that all supported versions of CPython share.
    TYPE_NAME = 24,
    TYPE_ANCESTORS = 344,
    CELL_CONTENT = 16,
};

// A subclass of Tensor has handlers of the same names, and is no mode.
static const char *mode_in(const tp_py_frame *frame, const char *handler, const char *base)
{
    const PyObject *self = tp_python_frame_is(frame, handler, "") ? tp_python_local(frame, 0) : NULL;
    if (self && tp_py_type(self) == tp_py.PyCell_Type)
        self = tp_py_pointer_at(self, CELL_CONTENT);
    const PyObject *ancestors = self ? tp_py_pointer_at(tp_py_type(self), TYPE_ANCESTORS) : NULL;
    for (size_t i = 0; ancestors && i < tp_py_length(ancestors); i++)
        if (strcmp(tp_py_pointer_at(tp_py_tuple_item(ancestors, i), TYPE_NAME), base) == 0)
            return tp_py_type_name(self);
    return NULL;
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
