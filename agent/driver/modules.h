// Loads and unloads of modules and libraries. The callbacks run on the program's threads.
#pragma once

#include "agent/core/thread.h"
#include "agent/sources/cupti/api.h"

void tp_on_module_load_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call);
void tp_on_library_load_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call);
void tp_on_unload_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call);
void tp_on_module_loaded(struct tp_thread *thread, const CUpti_ResourceData *resource);
void tp_on_module_unloading(const CUpti_ResourceData *resource);
void tp_on_context_ending(CUcontext context);

// Whether the callback for loaded modules is still worth the memory that CUPTI spends on it. Without it, the
// program's own load calls are recorded as before, and loads on demand are not.
bool tp_modules_want_announcements(void);

// The key of a module that the program loaded itself, or 0. For a Triton kernel, appends what facts.py needs
// to read its arguments.
uint64_t tp_module_of(CUmodule handle, struct tp_bytes *signature);
