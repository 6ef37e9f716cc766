// What autotuners vary, besides a kernel's own constants.
#pragma once

#include "converters/util/base.h"

// By the name of a compile fact, such as Triton's num_warps.
static inline bool tp_is_tuning_option(const char *name)
{
    return tp_starts_with(name, "num_") || strcmp(name, "maxnreg") == 0;
}
