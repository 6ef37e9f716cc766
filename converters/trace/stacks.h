// Reads a segment's stacks: turns them into a profile's, and looks for the frames that knowledge/ lists.
#pragma once

#include "converters/knowledge/frames.h"
#include "converters/profile/names.h"
#include "converters/trace/entries.h"

// The Python stack if there is one, else the native one. Either may be NULL.
const struct tp_call *tp_describe_stack(struct tp_names *names, const struct tp_stack *python,
                                        const struct tp_stack *native);

static inline const struct tp_frame_sign *tp_location_sign(enum tp_frame_role role,
                                                           const struct tp_location *location)
{
    return tp_frame_sign(role, location->facts->file, location->facts->function);
}

// How many of the outer frames are the thread's own, and not those of a suspended task. At least 1, if it has
// any.
static inline size_t tp_running_depth(const struct tp_stack *stack)
{
    return stack->depth - (stack->facts->suspended < stack->depth ? stack->facts->suspended : 0);
}

// A phrase such as "torch.compile compiling", or NULL if the Python stack is in no compiler. Accepts NULL.
const char *tp_compiler_of(const struct tp_stack *python);
// A phrase such as "cuDNN building a plan", or NULL if the loader is none that is known.
const char *tp_loader_of(const struct tp_module *module);
// Whether autograd launched there, on a thread of its own and with no Python on the way. site may be NULL.
bool tp_is_backward_site(const struct tp_site *site);
