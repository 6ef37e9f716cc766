// The buffers and the clock for CUPTI's activity records: the GPU's times for kernels, copies and memsets.
// A buffer is read as soon as it completes, so CUPTI never waits for the writer.
#pragma once

#include "agent/sources/cupti/api.h"

// The first four are for the control thread, and for the agent's start. Each says what went wrong.
// Registers our buffers and clock.
bool tp_activity_register(void);
// Has copies and memsets recorded from then on, or takes the records back from a guest.
bool tp_activity_claim(void);
// CUPTI has been finalized, and will not return the buffers that it held.
void tp_activity_is_gone(void);
// A forced flush gives up on the times of kernels that are still running.
void tp_activity_flush(bool forced);

// From any thread: the buffers that CUPTI holds, of ours and of the guest's.
uint32_t tp_activity_buffers_out(void);
uint32_t tp_activity_guest_buffers_out(void);
// Marks the buffers that CUPTI holds now, so that one can wait for these alone.
void tp_activity_mark_buffers(void);
uint32_t tp_activity_marked_buffers_out(void);

// Another profiler's callbacks. It gets each new buffer while they are lent, and its clock holds from
// tp_activity_use_guest_clock to the next tp_activity_claim.
void tp_activity_set_guest_buffers(CUpti_BuffersCallbackRequestFunc request,
                                   CUpti_BuffersCallbackCompleteFunc complete);
void tp_activity_set_guest_clock(CUpti_TimestampCallbackFunc clock);
uint64_t tp_activity_guest_time(void);
void tp_activity_lend_buffers(bool lend);
void tp_activity_use_guest_clock(void);
CUptiResult tp_activity_flush_for_guest(uint32_t flags);
// From now on the guest is called only within its own flush.
void tp_activity_guest_is_exiting(void);
