// What frameworks do while a program starts, as their frames tell it. Callable from any thread.
#pragma once

#include "converters/util/base.h"

#define TP_IMPORTS "imports"
#define TP_WARMING_UP "warm-up"
#define TP_AUTOTUNING "autotuning"
#define TP_LOADING_KERNELS "loading kernels"

// What the frame and all within it are doing, unless one of those says otherwise. NULL for most.
const char *tp_start_up_activity(const char *file, const char *function);
// Whether it is a compiler's work, and not the reading of its cache.
bool tp_is_compiling(const char *activity);
// "Dynamo", for an activity that is compiling with it.
const char *tp_compiler_in(const char *activity);
bool tp_loads_from_cache(const char *activity);
