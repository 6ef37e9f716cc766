// Tells the lines at which a wrapper only passes a call on, from their text and their place in the stack.
// Callable from any thread.
#pragma once

#include "converters/profile/names.h"

// Whether the line does nothing but hand on arguments that it does not know, as in `return f(*a, **k)`.
bool tp_forwards_arguments(const struct tp_call *call);
// Whether the frame took the place of a module's forward method, and only calls the original at that line.
// callee is the next frame inwards, or NULL.
bool tp_stands_in_for_forward(const struct tp_call *call, const struct tp_call *callee);
