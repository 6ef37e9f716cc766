// Finds other profilers among the program's libraries, and serves them. For the control thread.
#pragma once

#include "agent/control/policy.h"

// Looks at the libraries that were loaded or unloaded since the last call. Returns whether there are new
// ones.
bool tp_guests_watch_libraries(void);
void tp_guests_observe(struct tp_policy_inputs *inputs);
void tp_guests_serve(enum tp_guest_action action);
