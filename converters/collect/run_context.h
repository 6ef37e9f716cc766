// The step, phase, module and operator of each run of a join, for outputs that show every run.
//
// Operators are recorded in sampled steps only. In another step, the Nth run of a kernel with one grid,
// stream and Python stack is taken to do what the Nth did in the latest sampled step, and is marked as
// inferred. One thread at a time, in the order of tp_join. It uses no entry's slot.
#pragma once

#include "converters/profile/operators.h"
#include "converters/trace/events.h"

// It lives until the next segment begins, and so does what it points to.
struct tp_known_context {
    // The caller's. Starts as NULL in each segment.
    void *slot;
    // Without a kernel, and if key.inferred without inputs.
    struct tp_key key;
};

struct tp_run_context {
    // Each may be NULL.
    const struct tp_step *step;
    struct tp_known_context *context;
};

struct tp_run_contexts;

// Finds the trace's steps, which takes a pass over it.
struct tp_run_contexts *tp_run_contexts_new(struct tp_trace *trace);
void tp_run_contexts_free(struct tp_run_contexts *contexts);
void tp_run_contexts_begin_segment(struct tp_run_contexts *contexts, const struct tp_segment *segment);
// Call it once for each run, timed or not.
struct tp_run_context tp_run_context_of(struct tp_run_contexts *contexts, const struct tp_execution *run);
