// Lets a profiler inside the program, such as torch.profiler, use CUPTI although the agent holds it.
// Its CUPTI calls are redirected here. It gets the records from its first cuptiActivityEnable until it has
// disabled every kind and taken its buffers back.
#pragma once

#include <stdbool.h>

// Redirects the libraries loaded since the last call. For the agent's start, then the control thread.
// Returns whether there were any.
bool tp_guest_watch_libraries(void);

bool tp_guest_wants_records(void);
