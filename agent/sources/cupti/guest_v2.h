// CUPTI's second API, which JAX uses from CUPTI 13.3 on, in terms of the first. A process cannot mix the two,
// and the agent, like torch.profiler, uses the first.
#pragma once

#include "agent/core/imports.h"

// Ends with a NULL name.
extern const struct tp_redirect tp_guest_v2_redirects[];

// What a guest gets for one of CUPTI's functions: a stand-in for either API, else our CUPTI's own, else NULL.
void *tp_guest_function(const char *name);
