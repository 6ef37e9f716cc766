// The page of one run.
#pragma once

#include "converters/kernel/input.h"

// Prints the cause and returns false on failure.
bool tp_write_view_page(const char *path, const struct tp_kernel_input *input);
