#pragma once

#include <stdbool.h>

// Whether a launch under this Python frame is an autotuner's trial, or prepares one.
bool tp_is_autotuner_frame(const char *function, const char *file);
