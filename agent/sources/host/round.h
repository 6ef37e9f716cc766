// One round of samples: what each of Python's threads that use the GPU is doing now.
#pragma once

#include "agent/core/thread.h"
#include "agent/sources/host/stacks.h"

// Sends the samples to the writer, through the calling thread's chunk. Between windows, flight_ns is the time
// that they stand for, and otherwise 0.
void tp_sample_threads(struct tp_thread *own, struct tp_stack_reader *reader,
                       const struct tp_interpreter *interpreter, uint64_t flight_ns);
