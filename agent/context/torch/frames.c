#include "agent/context/torch/frames.h"

#include "agent/context/python/objects.h"
#include "agent/context/torch/generated.h"

enum {
    // From record_function's own frames out to the optimizer's.
    MAX_OPTIMIZER_DEPTH = 6,
};

// It runs for each frame of each operator, so it compares the texts in place.
static bool is_function(const tp_py_frame *frame, const char *function, const char *file)
{
    struct tp_py_text name = tp_py_text_of(tp_py_pointer_at(tp_py_frame_code(frame), tp_py.layout.code_name));
    return name.ascii && name.length == strlen(function) && memcmp(name.data, function, name.length) == 0 &&
           (tp_python_frame_is_under(frame, file) || tp_python_frame_is(frame, function, file)) &&
           !tp_python_frame_is_relay(frame);
}

// The module whose forward method the frame runs, or NULL. An autograd.Function has such a method too, and so
// has the graph that torch.compile makes of a model.
static const PyObject *forward_module(const tp_py_frame *frame)
{
    if (!is_function(frame, "forward", "") || tp_python_frame_is_under(frame, "<eval_with_key>"))
        return NULL;
    const PyObject *self = tp_python_first_argument(frame);
    return tp_py_has_class_named(self, "Module") ? self : NULL;
}

void tp_find_model_frames(const tp_py_frame *innermost, struct tp_model_frames *frames)
{
    frames->innermost = innermost;
    frames->is_compiling = false;
    unsigned first = TP_MAX_MODEL_FRAMES;
    const tp_py_frame *frame = innermost;
    for (unsigned walked = 0; frame && first && walked < TP_PY_MAX_DEPTH; walked++) {
        struct tp_model_frame inner =
            first < TP_MAX_MODEL_FRAMES ? frames->items[first] : (struct tp_model_frame){0};
        const PyObject *module = forward_module(frame);
        if (module) {
            // A subclass's method calls that of its base.
            if (module != inner.module)
                frames->items[--first] = (struct tp_model_frame){frame, module, .is_direct = true};
        } else if (is_function(frame, "_wrapped_call_impl", "nn/modules/module.py") &&
                   (module = tp_python_local(frame, 0))) {
            // This is Module.__call__, which stands for the forward that it calls.
            first -= !(inner.is_direct && inner.module == module);
            frames->items[first] = (struct tp_model_frame){frame, .module = module};
        } else if (tp_is_generated_frame(frame)) {
            frames->items[--first] = (struct tp_model_frame){.frame = frame};
        } else if (is_function(frame, "compile_inner", "_dynamo/convert_frame.py")) {
            frames->is_compiling = true;
        }
        frame = tp_python_caller(frame);
    }
    frames->count = TP_MAX_MODEL_FRAMES - first;
    memmove(frames->items, frames->items + first, frames->count * sizeof *frames->items);
}

uintptr_t tp_find_optimizer(const tp_py_frame *innermost)
{
    const tp_py_frame *frame = innermost;
    for (unsigned walked = 0; frame && walked < MAX_OPTIMIZER_DEPTH; walked++) {
        // It takes *args, of which the optimizer is the first.
        const PyObject *arguments =
            is_function(frame, "wrapper", "optim/optimizer.py") ? tp_python_local(frame, 0) : NULL;
        if (arguments && tp_py_type(arguments) == tp_py.PyTuple_Type && tp_py_length(arguments))
            return (uintptr_t)tp_py_tuple_item(arguments, 0);
        frame = tp_python_caller(frame);
    }
    return 0;
}
