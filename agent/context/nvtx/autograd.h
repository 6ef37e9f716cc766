// PyTorch runs a backward pass on threads of its own, while the thread that asked for it waits.
#pragma once

#include "agent/core/thread.h"

enum {
    TP_NO_BACKWARD_PASS = -1,
};

// A number for the pass that the calling thread runs for another thread, or TP_NO_BACKWARD_PASS.
int tp_backward_pass(struct tp_thread *thread);

// The thread that waits for a backward pass. NULL if there is none, or several, as any of them may be the
// one.
struct tp_thread *tp_backward_caller(struct tp_thread *worker);
