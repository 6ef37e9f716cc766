// Lets a profiler inside the program, such as torch.profiler, use CUPTI although the agent holds it.
// Its CUPTI calls are redirected here. It gets the records from its first cuptiActivityEnable until it has
// disabled every kind and taken its buffers back.
#pragma once

#include <stdbool.h>

// For the agent's start, then the control thread.
void tp_guest_redirect_libraries(void);
bool tp_guest_wants_records(void);
bool tp_guest_holds_buffers(void);
// It has started again before the records came back to the agent.
void tp_guest_resume(void);
// Flushes its buffers for it.
void tp_guest_evict(void);
