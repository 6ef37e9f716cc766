// Tells that two runs' frames are the same line of a program.
#pragma once

#include "converters/knowledge/naming.h"

// Without padding, so that it can be a map's key.
struct tp_line_key {
    const char *function;
    uintptr_t place;
};

// A line goes by its text where that was recorded, because any edit above it changes its number.
static inline struct tp_line_key tp_line_key_of(const struct tp_call *call)
{
    uintptr_t text = (uintptr_t)call->source << 8 | call->source_digest;
    return (struct tp_line_key){call->function, call->source[0] ? text : call->line};
}

// The line that asked for the work: in a library's model if there is one, else the user's own.
static inline const struct tp_call *tp_asking_call(const struct tp_call *stack)
{
    const struct tp_call *model = tp_model_call(stack);
    return model && model->line ? model : tp_user_call(stack);
}
