// What Triton's autotuner measured and chose. The launch that follows a choice shows it in the autotuner's
// frame, so no hook is set, and other launches need no GIL.
#pragma once

#include "agent/context/python/stack.h"

// For each launch of a Triton kernel, on its thread. innermost may be NULL.
void tp_note_autotuner_choice(struct tp_thread *thread, const tp_py_frame *innermost, uint64_t launch_ns);
