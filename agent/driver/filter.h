// TPAGENT_KERNELS. Callable from any thread.
#pragma once

#include <stdbool.h>

bool tp_kernel_is_kept(const char *name);
