// Notices that a device has faulted. Callable from any thread.
#pragma once

#include "agent/core/libcuda.h"

// Results other than those of a device fault are ignored.
void tp_note_device_fault(CUresult result);
// Asks the driver, where that cannot disturb the program. It needs to be told of contexts and captures.
void tp_check_for_device_fault(void);
void tp_note_context(CUcontext context, bool is_alive);
void tp_note_capture(bool begins);
bool tp_has_open_capture(void);
// Contexts and captures can now end unseen.
void tp_forget_contexts(void);

// A thread is about to ask for a capture, or has had its answer. It waits while captures are held.
void tp_note_capture_request(bool begins);
// False if a capture is under way. Otherwise none begins until the release, so the caller may wait for the
// GPU.
bool tp_captures_hold(void);
void tp_captures_release(void);
