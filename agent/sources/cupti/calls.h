// Translates CUPTI's callbacks into the driver layer's terms. They run on the program's threads.
#pragma once

#include "agent/core/thread.h"
#include "agent/sources/cupti/api.h"

enum {
    // Well above the ids of CUDA 13.
    TP_MAX_CALLBACK_IDS = 2048,
};

typedef void tp_call_handler(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call);

// Called once, before any callback is enabled.
void tp_find_timed_calls(void);

// NULL for a driver call that is not followed.
tp_call_handler *tp_handler_of(CUpti_CallbackId id);
bool tp_is_launch(CUpti_CallbackId id);
bool tp_creates_context(CUpti_CallbackId id);
// Whether missing the call can leave the agent with a stale module or graph.
bool tp_changes_code(CUpti_CallbackId id);

void tp_on_resource(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_ResourceData *resource);
