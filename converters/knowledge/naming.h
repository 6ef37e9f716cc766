// What can be told from the names of kernels and frames. The caller frees each char *.
#pragma once

#include "common/communication_kernels.h"
#include "converters/profile/names.h"

// Makes the files that match one of the globs the user's own. Call it before any thread starts. The globs
// must outlive all other calls.
void tp_set_own_files(const char *const *globs, size_t count);

// The innermost frame outside PyTorch and Python themselves, in the user's code or in a library's model.
const struct tp_call *tp_model_call(const struct tp_call *stack);
bool tp_is_user_call(const struct tp_call *call);
// The innermost frame that is the user's own, not a framework's or generated; failing that the innermost.
const struct tp_call *tp_user_call(const struct tp_call *stack);
// That frame, and only the callers that are as much the user's own. The stack must be from names.
const struct tp_call *tp_user_path(struct tp_names *names, const struct tp_call *stack);
// "FILE:LINE in FUNCTION", or "FUNCTION in LIBRARY" for a native frame. Without whole_path, the file's base
// name and the function's bare name.
char *tp_call_text(const struct tp_call *call, bool whole_path);
// The user's own innermost frames, as in "tokenize (train.py:16), from next_batch (train.py:20)". Empty
// without a stack.
char *tp_place_text(const struct tp_call *stack, size_t frames);
// "OUTER > INNER".
char *tp_range_text(const struct tp_call *range);

// By the name of a driver call. Such a call is timed only if it happened to take long, so their number says
// little about the program.
bool tp_is_asynchronous_call(const char *name);

// How much of a name survives a recompilation: all but the number that Inductor appends.
size_t tp_kernel_family_length(const char *name);
