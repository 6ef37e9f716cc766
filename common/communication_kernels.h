// The kernels through which public libraries move data between GPUs. Callable from any thread.
#pragma once

#include <stdbool.h>

// Such kernels run until their peers arrive, so their time is mostly waiting. name is a symbol or a
// signature.
bool tp_is_communication_kernel(const char *name);
// Also any other that has NCCL in its name, for a caller that loses more by missing one than by a false one.
bool tp_may_communicate(const char *name);
