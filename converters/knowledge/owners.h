// Whose code a frame is, from that frame alone. Callable from any thread.
#pragma once

#include "converters/profile/names.h"

#define TP_AUTOGRAD "torch::autograd::"

// By how much it is the user's own.
enum tp_owner {
    // PyTorch, JAX, Triton, Python's standard library and generated code. Also a line of the user's that only
    // passes a call on.
    TP_OWNER_FRAMEWORK,
    // Any other installed package.
    TP_OWNER_PACKAGE,
    // A step of PyTorch's backward pass, whose threads have no Python stack.
    TP_OWNER_BACKWARD_STEP,
    TP_OWNER_USER,
};

// Makes the files that match one of the globs the user's own. Call it before any thread starts. The globs
// must outlive all other calls.
void tp_set_own_files(const char *const *globs, size_t count);

enum tp_owner tp_owner_of(const struct tp_call *call);

static inline bool tp_is_user_call(const struct tp_call *call)
{
    return tp_owner_of(call) == TP_OWNER_USER;
}

// Whether the frame is the user's own, and no wrapper's. callee is the next frame inwards, or NULL.
bool tp_is_own_line(const struct tp_call *call, const struct tp_call *callee);

bool tp_is_generated_file(const char *path);
// The frame itself, but for the one line that Python was started with, as multiprocessing starts each
// process. Nobody could open that, so a frame with only a function stands in for it. Accepts NULL.
const struct tp_call *tp_shown_call(const struct tp_call *call);
// Whether a library's Python frame would tell a reader nothing, as that of a decorator or a lock.
bool tp_is_plumbing(const struct tp_call *call);

static inline bool tp_is_package_line(const struct tp_call *call)
{
    return call->line && tp_owner_of(call) == TP_OWNER_PACKAGE && !tp_is_plumbing(call);
}

// The end of path from its package's name on, or NULL if it is in no installed package.
const char *tp_path_in_packages(const char *path);
