// Driver calls that can make a thread wait, or that start a copy or a memset. Called on that thread. For a
// call site seen before, they take no lock, allocation or system call.
#pragma once

#include "agent/core/thread.h"

// function is a tp_timed_function_number.
void tp_timed_call_begin(struct tp_thread *thread, uint8_t function, uint32_t correlation);
void tp_timed_call_end(struct tp_thread *thread, uint8_t function);
