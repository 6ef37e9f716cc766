// The ops collector: follows PyTorch's operators, and says which scopes a launch or a copy is in.
#pragma once

#include "agent/core/thread.h"

// Attaches to PyTorch if it is loaded and that is still to do. Call it at the start, and again when device
// code is loaded, since a program can start CUDA before it imports PyTorch.
void tp_operators_attach(void);

// Adds the scopes to a record that has its site and its window, and counts the launch towards the sampling.
// Call it outside tp_python_frames_begin.
void tp_operators_add_scopes(struct tp_thread *thread, struct tp_launch_record *record);

// The key of the innermost scope, defined for the writer, or 0. Call it outside tp_python_frames_begin.
uint64_t tp_current_scope(struct tp_thread *thread);
