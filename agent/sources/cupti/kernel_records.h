// Switches kernel records on and off under running threads, without losing or spoiling a recorded launch.
// For the control thread, and for the agent's start.
#pragma once

#include "agent/core/mode.h"

// Launches are recorded from now on. False after an error message.
bool tp_kernel_records_start(void);

// Launches are no longer recorded, and come under the given mode. The records stay on until the last wanted
// ones are safe, so call tp_kernel_records_settle until it returns true. It gives up on them at the deadline.
void tp_kernel_records_stop(enum tp_mode mode);
bool tp_kernel_records_settle(uint64_t deadline_ns);

// After a stop, and leaving the records on: whether all those of recorded launches have been read.
bool tp_kernel_records_have_come(void);
// CUPTI was detached after a stop.
void tp_kernel_records_are_gone(void);

// CUPTI is gone, and must not be called.
void tp_kernel_records_abandon(void);
