// Marks the calls of the Python function that TPAGENT_STEP names.
#pragma once

#include "agent/context/python/api.h"

// With the GIL. Hooks the callable that the name leads to. holder is the module, class or object that has it.
void tp_step_function_hook(PyObject *callable, PyObject *holder);
// With the GIL. Its module is there.
void tp_step_function_note_module(void);

// From any thread. Warns, once, if the program has used the GPU and TPAGENT_STEP has marked nothing.
void tp_step_function_warn_if_unseen(void);
