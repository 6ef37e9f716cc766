// Turns the operator callback on and off: as sampling.h decides, and for every graph capture. Callable from
// any thread of the program. Until tp_operators_take_callback, and after the process begins to exit, it does
// nothing.
#pragma once

#include "agent/context/torch/sampling.h"

// The handle of the enabled callback. Once only.
void tp_operators_take_callback(uint64_t handle);

bool tp_operators_are_on(void);

// It never waits: while another thread is here, the launch is not counted.
void tp_operators_note_launch(struct tp_sampled_launch launch);
// Called for each operator. It ends a sample in which recording has stopped, or the GPU is no longer used.
void tp_operators_note_operator(void);
// As tp_sampling_mark.
void tp_operators_note_step(uint64_t marker, uint64_t time_ns);
void tp_operators_note_capture(bool begins);
// Their ends can no longer be seen.
void tp_operators_forget_captures(void);
// For a window that opens while a step's mark is held. Its steps count from 1.
void tp_operators_sample_step(uint32_t step);
