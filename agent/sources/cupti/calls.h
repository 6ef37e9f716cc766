// Translates CUPTI's callbacks into the driver layer's terms. They run on the program's threads.
#pragma once

#include "agent/core/thread.h"
#include "agent/sources/cupti/api.h"

typedef void tp_call_handler(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call);

// NULL for a driver call that is not followed.
tp_call_handler *tp_handler_of(CUpti_CallbackId id);
bool tp_is_launch_call(CUpti_CallbackId id);

void tp_on_resource(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_ResourceData *resource);
