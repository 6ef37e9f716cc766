// What a thread knows about each function that it has launched.
#pragma once

#include "agent/context/parameters.h"
#include "agent/core/libcuda.h"
#include "agent/core/thread.h"

// handle is a CUfunction or a CUkernel that the driver has accepted; name may be NULL. The result belongs to
// the thread's caches. NULL when memory ran out.
struct tp_known_kernel *tp_kernel_of(struct tp_thread *thread, CUfunction handle, const char *name);
// Asks the driver nothing, so the handle may be invalid.
struct tp_known_kernel *tp_kernel_if_known(struct tp_thread *thread, CUfunction handle);
