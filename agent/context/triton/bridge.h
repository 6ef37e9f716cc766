// Runs the Python in script/. That takes the GIL, so it happens only where the program could be running
// Python anyway: in a driver call that a known Triton or Inductor function made, or in an operator's
// callback.
#pragma once

#include "agent/context/python/stack.h"

// If Triton or Inductor is loading a module, appends its facts as fields and returns true. path may be NULL.
bool tp_triton_describe_module(struct tp_thread *thread, const char *path, struct tp_bytes *fields);

// If Triton or Inductor is launching that function, appends its hash, or all its facts, and returns true.
bool tp_triton_describe_launched(struct tp_thread *thread, const void *function, bool wants_all,
                                 struct tp_bytes *fields);

// Warns once for each kind of note.
void tp_triton_warn_of_missing_fact(const char *kernel, const char *note);

bool tp_triton_is_launcher(const tp_py_frame *innermost);

// Appends what origins.py says of generated code that this thread is running. An operator's callback may call
// it too.
bool tp_triton_describe_generated(const PyObject *code, struct tp_bytes *description);

// Appends what the script's read_arguments returns. False if it could not be run.
bool tp_triton_read_arguments(const void *signature, size_t signature_size, const struct tp_bytes *parameters,
                              struct tp_bytes *result);

// Append what choices.py says of Triton's autotuner, and of the choice that led to this thread's launch.
bool tp_triton_find_autotuner(struct tp_bytes *layout);
bool tp_triton_describe_choice(struct tp_bytes *json);

// Appends a tp_input_tensor for each tensor of the launch that this thread is making.
bool tp_triton_list_inputs(const void *signature, size_t signature_size, struct tp_bytes *tensors);
