// Tells from a stack who is compiling or loading code. Callable from any thread.
#pragma once

#include "converters/trace/entries.h"

// A phrase such as "torch.compile compiling", or NULL if the Python stack is in no compiler. Accepts NULL.
const char *tp_compiler_of(const struct tp_stack *python);
// A phrase such as "cuDNN building a plan", or NULL if the loader is none that is known.
const char *tp_loader_of(const struct tp_module *module);
