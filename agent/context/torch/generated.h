// What the statements of Inductor's generated code were compiled from. script/origins.py describes a whole
// function at once, where the GIL may be taken. Its statements are then looked up without it, from any
// thread, which serves launches from inside cuBLAS too.
#pragma once

#include "agent/context/python/stack.h"

enum {
    TP_NO_CALLER = UINT16_MAX,
};

// As origins.py packs it. Each part is the distance in bytes from the statement to a tp_statement_part, or 0.
struct tp_generated_statement {
    uint32_t line;
    // A tp_stack_message: the stack of the last operator.
    uint32_t origin;
    // The operators' names, joined by "+". A statement that calls no kernel has none, nor any later part.
    // A piece that is not compiled has only a module.
    uint32_t operators;
    // The distances of further parts, each a tp_stack_message.
    uint32_t stacks;
    // Paths, each with its NUL.
    uint32_t modules;
    // The path, class and root class of the module that holds them all, each with its NUL.
    uint32_t module;
    // How many leading names of those paths lead to the module in which the compiled function ran. Equal
    // layers share one compiled function, so these names differ from call to call. TP_NO_CALLER if the paths
    // start elsewhere.
    uint16_t caller_depth;
    uint16_t is_backward;
};

// Padded to a multiple of 4 bytes.
struct tp_statement_part {
    uint32_t size;
    char data[];
};

static inline const struct tp_statement_part *
tp_statement_part(const struct tp_generated_statement *statement, uint32_t distance)
{
    static const struct tp_statement_part empty;
    return distance ? (const struct tp_statement_part *)((const char *)statement + distance) : &empty;
}

bool tp_is_generated_frame(const tp_py_frame *frame);

// Describes the generated frame's function, if that is still to do. It may take the GIL and run Python code,
// so the caller must be in an operator's callback or under a Triton launcher.
void tp_generated_learn(const tp_py_frame *frame);

// The statement that the generated frame is in, or NULL. It lives as long as the process.
const struct tp_generated_statement *tp_generated_statement_of(const tp_py_frame *frame);

// Puts the model's lines into Python stacks.
extern const struct tp_origin_finder tp_generated_origins;
