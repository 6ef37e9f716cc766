// What the sampler of kernels' lines needs to hear from the program's threads, with the lines collector on.
#pragma once

#include "agent/core/libcuda.h"
#include "agent/driver/images.h"

// The context is the calling thread's current one.
void tp_lines_note_launch(CUcontext context);
void tp_lines_note_cubin(struct tp_image cubin);
// These wait for the sampler: the samples that it holds refer to what is about to go.
void tp_lines_before_unload(void);
void tp_lines_before_end_of(CUcontext context);
