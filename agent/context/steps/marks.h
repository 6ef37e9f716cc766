// Events that may delimit the program's steps. Unlike launches, they are recorded between windows too.
// Called on the thread that made the event, which may be held there: see agent/core/step_clock.h.
#pragma once

#include "agent/core/thread.h"

#define TP_MARK_KIND(name) TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_##name
#define TP_MARKER(name) TPAGENT__STEP_MARKER__STEP_MARKER_##name

// The calling thread's state, or NULL where nothing is recorded any more, as in a forked child.
struct tp_thread *tp_marking_thread(void);

// Does both of the next two. They fill in the record's header and thread, and keep errno.
void tp_mark_step(struct tp_thread *thread, struct tp_step_record mark);
// For the trace. name is the kind of step, or NULL.
void tp_record_step(struct tp_thread *thread, struct tp_step_record mark, const char *name);
// For the windows and the sampling of operators, which switch here.
void tp_pass_step(const struct tp_step_record *mark);

// For an NVTX range that has just ended. Marks it if TPAGENT_STEP names it.
void tp_mark_range_if_step(struct tp_thread *thread, const char *text, uint64_t start_ns);
// Whether any range has been marked.
bool tp_has_marked_range(void);
