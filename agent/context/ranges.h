// Which NVTX ranges a launch is in, and the span records that NVTX calls leave. Each function is for the
// thread that it is given.
#pragma once

#include "agent/context/nvtx/range_list.h"
#include "agent/core/thread.h"

void tp_range_push(struct tp_thread *thread, struct tp_range_name name);
// Ends the domain's innermost range.
void tp_range_pop(struct tp_thread *thread, const char *domain);
void tp_range_mark(struct tp_thread *thread, struct tp_range_name name);
// Returns the id for tp_range_end, which any thread may call.
uint64_t tp_range_start(struct tp_thread *thread, struct tp_range_name name);
void tp_range_end(struct tp_thread *thread, uint64_t id);

// The key of the innermost range of a launch made now, defined for the writer, or 0. The launch is in its
// thread's push/pop ranges, in those of the thread whose backward pass it runs, and in every open start/end
// range. They nest in the order in which they began.
uint64_t tp_current_range(struct tp_thread *thread);
