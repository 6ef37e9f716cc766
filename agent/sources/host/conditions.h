// Which condition variable another thread waits on. While it waits, glibc keeps a cancellation handler in the
// thread's descriptor, whose argument names the variable. The kernel knows too, but gVisor does not tell.
#pragma once

#include "agent/core/base.h"

#include <pthread.h>

// Where a descriptor has its latest handler, or 0 if this libc works otherwise. It finds out from a thread
// that it starts and ends, which inherits the caller's signal mask.
size_t tp_find_cancellation_handlers(void);

// Whether the thread waits on a condition variable within the object. Cannot fault, even if the thread has
// ended.
bool tp_waits_within(size_t handlers_offset, pthread_t thread, const void *object, size_t size);
