// Which kinds of record CUPTI makes. Copies and memsets stay on while it is attached, and only kernels are
// switched. Except for the last three, these are for the control thread and the agent's start. Those that can
// fail say what went wrong.
#pragma once

#include "agent/sources/cupti/api.h"

bool tp_kinds_enable_permanent(void);
void tp_kinds_disable_permanent(void);
bool tp_kinds_enable_kernels(void);
void tp_kinds_disable_kernels(void);

// A thread that is inside a CUDA call as the first kind comes on may lose its records, and a GPU-bound
// program nearly always is. After this, the switches above only take note, until tp_kinds_catch_up. Kernels
// count as asked for. Must precede the enabling of callbacks.
void tp_kinds_defer(void);
// Whether a thread has come to wait for that, in tp_kinds_await.
bool tp_kinds_are_awaited(void);
void tp_kinds_catch_up(void);
// CUPTI is given up.
void tp_kinds_are_gone(void);

bool tp_kinds_are_deferred(void);
// For a launching thread as it enters a call. It wakes the control thread, and waits for it until a deadline.
// It must not enable them itself: from within a callback, that has corrupted the heap.
void tp_kinds_await(void);
// Whether the kind stays enabled while CUPTI is attached, whatever a guest asks.
bool tp_kind_is_permanent(CUpti_ActivityKind kind);
