// Lets a profiler inside the program, such as torch.profiler, use CUPTI although the agent holds it.
// Its CUPTI calls are redirected here. It gets the records from its first cuptiActivityEnable until it has
// disabled every kind and taken its buffers back.
#pragma once

#include "agent/core/imports.h"

// What stands in for CUPTI's functions. Ends with a NULL name.
extern const struct tp_redirect tp_guest_redirects[];

// For the agent's start, then the control thread.
// Whether one has ever subscribed or asked for records. CUPTI must then be attached, and stay so.
bool tp_guest_has_come(void);
bool tp_guest_wants_records(void);
bool tp_guest_holds_buffers(void);
// It has started again before the records came back to the agent.
void tp_guest_resume(void);
// Flushes its buffers for it.
void tp_guest_evict(void);
