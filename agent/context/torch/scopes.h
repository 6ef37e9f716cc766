// Merges a thread's open records and its model frames into one chain of scopes, defined for the writer.
#pragma once

#include "agent/context/torch/open_records.h"

enum {
    // A frame of generated code gives a module and a fusion.
    TP_MAX_CHAIN_LENGTH = TP_MAX_OPEN_RECORDS + 2 * TP_MAX_MODEL_FRAMES,
};

struct tp_scope_chain {
    // Of the innermost scope, and of its module. 0 without one.
    uint64_t scope;
    uint64_t module_scope;
    // The innermost module that was really called, by this thread or by the forward pass.
    const PyObject *module;
    // Of the innermost backward node.
    uint64_t forward_stack;
    bool is_lost;
    unsigned length;
    // Outermost first. Equal values at one place in two chains mean the same call.
    uint64_t calls[TP_MAX_CHAIN_LENGTH];
};

// It takes no GIL, so it may run inside a CUDA call. scratch is the thread's own.
void tp_define_scopes(struct tp_open_records *open, const struct tp_model_frames *frames,
                      struct tp_bytes *scratch, struct tp_scope_chain *chain);
