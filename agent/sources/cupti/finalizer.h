// Has a thread of the program call cuptiFinalize as a driver call returns, which is the only place where
// CUPTI allows that while other threads use CUDA.
#pragma once

#include "agent/core/thread.h"

#include <cupti.h>

enum tp_finalizer_phase {
    TP_FINALIZER_IDLE,
    TP_FINALIZER_ASKED,
    TP_FINALIZER_AT_WORK,
    TP_FINALIZER_DONE,
};

extern _Atomic enum tp_finalizer_phase tp_finalizer_phase;

// For the control thread, which must not call CUPTI from then until the phase is idle again. thread is the
// one that may do it, or 0 for any. The request lapses if the habits depart from these two. With
// only_at_probe, only the step clock's own call counts.
void tp_finalizer_ask(uint32_t thread, uint64_t launcher_changed_ns, bool only_at_probe);
// Takes the request back, or waits for a thread that is at work. Returns the phase that it met: idle, asked,
// done, or after the deadline, at work. Except for the last, the phase is now idle.
enum tp_finalizer_phase tp_finalizer_withdraw(uint64_t deadline_ns);

// The last thing in a callback, unless the phase is idle.
void tp_finalizer_on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
