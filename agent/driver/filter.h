// TPAGENT_KERNELS. Callable from any thread.
#pragma once

#include <stdbool.h>

// A glob may match the mangled or the demangled name.
bool tp_kernel_is_kept(const char *name);
