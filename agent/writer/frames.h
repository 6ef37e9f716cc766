// Decides when the batch becomes a frame, adds the totals, and writes it.
#pragma once

#include "agent/core/base.h"

// Nothing is written before this call, so a process that never loads a kernel leaves no file.
void tp_frames_begin(void);
bool tp_frames_have_begun(void);
bool tp_frame_is_due(void);
// With an exit status, the frame ends the process. False if it was lost, which is counted.
bool tp_frame_write(const int *exit_status);
// Kernel runs so far, as of the last frame.
uint64_t tp_frames_run_count(void);
