// When recording was on, as the control thread announces it.
#pragma once

#include "agent/core/channel/queue.h"

void tp_states_read(const struct tp_message *message);
// A segment begins with the state in force.
void tp_states_add_current(void);

// CUPTI reports copies in every state, so those from other periods are left out by their time.
bool tp_was_recording_at(uint64_t time_ns);
// Whether the agent has been between windows from then until now.
bool tp_has_rested_since(uint64_t time_ns);
// Whether steps may have gone unmarked from then on.
bool tp_has_paused_since(uint64_t time_ns);
