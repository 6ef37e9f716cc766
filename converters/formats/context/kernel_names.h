// Short names that tell the selected kernels of a trace apart, and work in --kernel. One thread at a time.
#pragma once

#include "converters/trace/trace.h"

struct tp_kernel_names;

// Takes a pass over the trace.
struct tp_kernel_names *tp_kernel_names_new(struct tp_trace *trace);
void tp_kernel_names_free(struct tp_kernel_names *names);
// For a demangled name. The result lives as long as names.
const char *tp_short_kernel_name(struct tp_kernel_names *names, const char *name);
