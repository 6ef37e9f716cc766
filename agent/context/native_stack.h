// The calling thread's native stack.
#pragma once

#include "agent/core/thread.h"

// Returns the stack's key, defined for the writer, or 0. hint, such as a kernel's key, spreads the cache.
uint64_t tp_native_stack(struct tp_thread *thread, uint64_t hint);

// How many cached stacks TPAGENT_VERIFY compared with a fresh unwind.
uint64_t tp_native_stacks_verified(void);
