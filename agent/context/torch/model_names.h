// What the program calls a model: the variable, item or attribute that holds it. No Python code runs for
// this.
#pragma once

#include "agent/context/python/stack.h"

enum {
    TP_MODEL_NAME_BYTES = 96,
};

struct tp_sought_model {
    // Either will do: the model, and the outermost wrapper around it.
    const PyObject *model;
    const PyObject *wrapper;
    // The calling thread's frames from the model's first one outwards.
    const tp_py_frame *const *frames;
    size_t frame_count;
};

// Needs the GIL. Gives a name such as "teacher", "trainer.reference" or "critics.1", or else "".
void tp_find_model_name(const struct tp_sought_model *sought, char name[TP_MODEL_NAME_BYTES]);
