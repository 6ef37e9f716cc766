// Sees PyTorch launch its graphs without CUPTI, by standing between its library and the CUDA runtime.
#pragma once

#include <stdbool.h>

// For the control thread, whenever libraries have been loaded.
void tp_torch_replays_intercept(void);

// Whether the calling thread is inside such a launch.
bool tp_torch_is_replaying(void);
