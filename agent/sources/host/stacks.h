// The Python stack of another thread, read without the GIL while that thread may run on.
#pragma once

#include "agent/sources/host/codes.h"
#include "agent/sources/host/interpreter.h"

// Large, and empty when zeroed. One thread uses it.
struct tp_stack_reader {
    struct tp_codes codes;
    // What the last reading of each thread state found.
    struct tp_hash_table readings;
    struct tp_snapshot snapshot;
    struct tp_frame_chain chain;
    struct tp_frame_chain later;
    struct tp_code *found[TP_PY_MAX_DEPTH];
    struct tp_bytes message;
};

// Sets key to that of the stack, defined for the writer, or to 0 if the thread has no frames. False for a
// torn stack: one that changed too much in each of several readings. owner is as for tp_frames_follow.
bool tp_read_stack(struct tp_stack_reader *reader, const struct tp_interpreter *interpreter,
                   const char *state, pthread_t owner, uint64_t *key);
// After tp_read_stack has succeeded: the address of its outermost frame, if that runs this function and was
// read anew. Otherwise NULL.
const void *tp_outermost_frame(const struct tp_stack_reader *reader, const char *function,
                               const char *file_suffix);
