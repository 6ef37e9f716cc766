// PyTorch runs a backward pass on threads that have no Python stack, while the thread that asked for it
// waits. The samples of that thread give those launches a line. One thread at a time.
#pragma once

#include "converters/profile/names.h"
#include "converters/trace/events.h"
#include "converters/util/arena.h"

// The innermost frame under both Tensor.backward and torch.autograd.grad.
#define TP_BACKWARD_FUNCTION "_engine_run_backward"

// Zeroed, it has seen no sample.
struct tp_backward_search {
    struct tp_names *names;
    const struct tp_call *path;
    bool has_several;
    // The latest stack that waited. The caller clears it at the end of a segment.
    const struct tp_stack *last;
};

void tp_backward_search_note(struct tp_backward_search *search, const struct tp_host_sample *sample);
// The user's frames that wait for the pass, copied into the arena. NULL if there are none, or several places,
// as any of them may be the one.
const struct tp_call *tp_backward_search_result(const struct tp_backward_search *search,
                                                struct tp_arena *arena);
void tp_backward_search_release(struct tp_backward_search *search);

// Whether autograd launched there, on a thread of its own and with no Python on the way. site may be NULL.
bool tp_is_backward_site(const struct tp_site *site);
