// Loads and unloads of modules and libraries. Called on the program's threads.
#pragma once

#include "agent/core/libcuda.h"
#include "agent/core/thread.h"
#include "agent/driver/images.h"

struct tp_load_call {
    // The CUmodule or CUlibrary, or 0 if the call failed.
    uint64_t handle;
    // One of the two.
    const char *path;
    const void *code;
    CUcontext context;
};

// Ends a TP_IN_MODULE_LOAD or TP_IN_LIBRARY_LOAD call.
void tp_load_end(struct tp_thread *thread, const struct tp_load_call *load);
void tp_module_unloading(uint64_t handle);
// The driver has put code on the GPU, within a load call or on demand. id is the source's name for it.
void tp_image_loaded(struct tp_thread *thread, CUcontext context, uint32_t id, struct tp_image image);
void tp_image_unloading(CUcontext context, uint32_t id);
void tp_modules_end_with(CUcontext context);

// Whether the callback for loaded modules is still worth the memory that CUPTI spends on it. Without it, the
// program's own load calls are recorded as before, and loads on demand are not.
bool tp_modules_want_announcements(void);

// For a function that this thread is launching: the key of its module if the program loaded that itself, or
// 0. For a Triton kernel, appends what the Triton script needs to read its arguments.
uint64_t tp_module_of(struct tp_thread *thread, CUmodule handle, CUfunction function,
                      struct tp_bytes *signature);

// Loads and unloads go unseen from now on, so any handle may come to name other code.
void tp_modules_doubt(void);
