// Attaches CUPTI to the process, and detaches it again, which alone removes its cost. For the control thread,
// and for the agent's start.
#pragma once

#include "agent/core/base.h"

enum tp_attach_place {
    // Inside cuInit, before any context.
    TP_ATTACH_AT_START,
    // The guest's thread waits for us, so it is not waiting in CUDA.
    TP_ATTACH_FOR_GUEST,
    // Unless a thread is held at a step's end, records begin with the next call that one enters.
    TP_ATTACH_ANYWHERE,
};

// Does the slow half of attaching ahead of time, where that is safe. Each is false, after a message, if it
// fails.
bool tp_attachment_prepare(void);
bool tp_attach(enum tp_attach_place place);
// After a failed start.
void tp_attachment_release(void);
// Whether CUPTI may be called. Calling a detached one would attach it.
bool tp_attachment_is_usable(void);

// Begins to detach, if that is safe. Kernel records must be on, and stay on while it is leaving.
void tp_attachment_leave(uint64_t now_ns);
bool tp_attachment_is_leaving(void);
// Returns when to call again at the latest.
uint64_t tp_attachment_go_on_leaving(uint64_t now_ns);
// Stops leaving. False if a thread of the program is still inside CUPTI's teardown at the deadline.
bool tp_attachment_stay(uint64_t deadline_ns);
