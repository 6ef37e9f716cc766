// The names that the threading module has for the program's threads, read without the GIL. One thread uses
// it.
#pragma once

#include "agent/sources/host/stacks.h"

// For the thread state whose stack the reader has just read. Returns the key of a range with the name as its
// text, defined for the writer, or 0 for a thread that threading did not start.
uint64_t tp_read_thread_name(struct tp_stack_reader *reader, const char *state);
