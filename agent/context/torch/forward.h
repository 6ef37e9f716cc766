// Remembers the operators of the forward pass for their backward nodes, which run later and on another
// thread. Callable from any thread. Only the latest are kept.
#pragma once

#include "agent/context/python/api.h"
#include "agent/context/torch/libtorch.h"

// Keys, as defined for the writer when the operator ran. Each may be 0.
struct tp_forward_operator {
    uint64_t scope;
    uint64_t python_stack;
    uint64_t module_scope;
    // No reference is held.
    const PyObject *module;
};

// Several operators can show one number. The last of them is the one that makes the node.
void tp_forward_remember(struct tp_torch_sequence sequence, struct tp_forward_operator forward);
// All zeros for a node whose operator was not seen.
struct tp_forward_operator tp_forward_operator_of(struct tp_torch_sequence sequence);
