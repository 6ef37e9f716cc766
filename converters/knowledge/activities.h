// What well-known libraries are doing when a step waits for them, in plain words, and what helps. Callable
// from any thread.
#pragma once

#include "converters/util/base.h"

enum tp_activity_kind {
    // Its frames are Python's, and it is host code.
    TP_ACTIVITY_IN_PYTHON,
    // Its frames are native. It prepares kernels, so its waits and allocations count as loading.
    TP_ACTIVITY_PREPARING,
    // Other tables find it, and this one has its remedy.
    TP_ACTIVITY_NAMED,
};

struct tp_library_activity {
    enum tp_activity_kind kind;
    // A part of the frame's file, and a glob for its function or symbol.
    const char *file;
    const char *function;
    const char *phrase;
    const char *remedy;
};

// The frame's first activity of that kind, or NULL. Of two, the one at the lower address says more.
const struct tp_library_activity *tp_activity_at(enum tp_activity_kind kind, const char *file,
                                                 const char *function);
// The phrase for a line that calls native code, which has no frame of its own. NULL for most.
const char *tp_activity_of_line(const char *source);
// For a phrase as summaries store it. NULL for any other text, and for NULL.
const char *tp_remedy_for(const char *phrase);

// The setting that says why it compiled again.
#define TP_FAILED_GUARD "torch.compile.failed_guard"
#define TP_TORCH_COMPILING "torch.compile compiling"
#define TP_JAX_COMPILING "JAX tracing and compiling"
// It waits for the GPU without a call into the driver.
#define TP_JAX_WAITING "waiting for a JAX array"
#define TP_TRITON_COMPILING "Triton compiling or loading a kernel"
#define TP_CUDNN_PLANNING "cuDNN building a plan"
#define TP_CUDNN_SEARCHING "cuDNN searching for an algorithm"
#define TP_SAVING "saving"
#define TP_CREATING_CONTEXT "creating the context"
#define TP_CAPTURING "capturing a CUDA graph"
#define TP_BLOCKING_LAUNCH "a launch that blocks"
