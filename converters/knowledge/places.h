// Which frames of a stack to name. Frames point into the stack, and each function accepts NULL for it.
//
// The line is the innermost frame that is the user's own, passing over wrappers. But if that is only a way
// in, such as a call of a trainer, or if there is none, it is the line of the framework below.
#pragma once

#include "converters/knowledge/owners.h"

struct tp_place {
    // NULL only without a stack.
    const struct tp_call *line;
    // The library's function below that line which the time is in, or NULL.
    const struct tp_call *library;
    // The caller to name next, or NULL.
    const struct tp_call *from;
};

// These depend on the ways in of all inputs that are read so far, so that runs which are compared name a
// place alike. Nothing that is stored, and no search for steps, may use them, but within
// tp_own_ways_in_of.
struct tp_place tp_place_of(const struct tp_call *stack);
// The place's line.
const struct tp_call *tp_user_call(const struct tp_call *stack);
// That line with only the callers that are worth showing. The stack must be from names.
const struct tp_call *tp_user_path(struct tp_names *names, const struct tp_call *stack);
// Whether the user's code is at most a way in to that Python stack.
bool tp_is_in_framework(const struct tp_call *stack);

// These depend on the stack alone.
// Its place as if no line were a way in, with a library's function only if that is a package's.
struct tp_place tp_stored_place_of(const struct tp_call *stack);
// The innermost frame that is the user's own, or NULL.
const struct tp_call *tp_own_call(const struct tp_call *stack);
// The innermost frame outside PyTorch and Python themselves, in the user's code or in a library's model.
const struct tp_call *tp_model_call(const struct tp_call *stack);
// A shorter stack with the same place, whichever lines are ways in. The stack must be from names.
const struct tp_call *tp_telling_frames(struct tp_names *names, const struct tp_call *stack);
// Whether two stacks have the same line, whichever lines are ways in.
bool tp_is_one_line(const struct tp_call *a, const struct tp_call *b);
