// Turns readings of PyTorch's flags and modes into settings. A program may set one around a part of its step,
// so a sample of operators has the value that is not the default, if any had one. Between samples, a change
// from one step's mark to the next counts too.
//
// For any thread of the program, after tp_torch_flags_find. None waits: a busy moment's reading is left out.
#pragma once

#include "agent/context/python/frame.h"

// For an operator that no other one called. innermost may be NULL.
void tp_readings_note_operator(const tp_py_frame *innermost);
void tp_readings_end_sample(void);
void tp_readings_note_step(void);
