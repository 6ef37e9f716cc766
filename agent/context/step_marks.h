// Events that may delimit the program's steps. Unlike launches, they are recorded between budget windows too.
// Called on the thread that made the event. Nothing here takes a lock or allocates, but the thread may be
// held: see agent/core/step_clock.h.
#pragma once

#include "agent/core/thread.h"

// key tells marks of one kind apart. See StepMarks in trace.proto.
void tp_mark_step(struct tp_thread *thread, Tpagent__StepMarkKind kind, uint64_t key, uint64_t start_ns,
                  uint64_t end_ns);

// For an NVTX range that has just ended. Marks it if TPAGENT_STEP names it.
void tp_mark_range_if_step(struct tp_thread *thread, const char *text, uint64_t start_ns);
