// The Python arguments of a Triton launch.
//
// The script reads them at a kernel's first launch, and says where in the launcher's frames each one lies.
// Later launches follow that plan without the GIL, and go back to the script for anything that the plan does
// not cover.
#pragma once

#include "agent/context/parameters.h"
#include "agent/context/python/stack.h"

// Writes a tp_arguments_form and its content, at most TP_MAX_ARGUMENT_BYTES, and returns the size.
size_t tp_write_triton_arguments(struct tp_known_kernel *kernel, struct tp_parameter_source source,
                                 const tp_py_frame *innermost, uint8_t *out);

// How many argument sets TPAGENT_VERIFY compared between the two paths.
uint64_t tp_triton_arguments_verified(void);
