// One window of program-counter sampling in one context. The caller lets only one thread in at a time.
#pragma once

#include "agent/sources/cupti/api.h"

struct tp_line_window;

// NULL, with the reason in result, if sampling could not start.
struct tp_line_window *tp_line_window_open(CUcontext context, uint32_t device, CUptiResult *result);
// Sends the writer the samples that CUPTI has decoded so far.
void tp_line_window_read(struct tp_line_window *window);
// Sends the rest, gives the GPU's counters and CUPTI's buffers back, and frees the window.
void tp_line_window_close(struct tp_line_window *window);
