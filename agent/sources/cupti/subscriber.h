// The process's one CUPTI subscription. It sends each callback to our collectors, and to a guest profiler
// that believes it has subscribed itself.
#pragma once

#include "agent/sources/cupti/api.h"

// False, after an error message, when CUPTI refuses or another tool has it.
bool tp_subscribe(void);
bool tp_enable_callbacks(void);
void tp_unsubscribe(void);
// CUPTI has been finalized.
void tp_subscription_is_gone(void);

// For a guest, from any thread. callback is NULL to end its subscription. False if it has one already.
bool tp_guest_subscribe(CUpti_CallbackFunc callback, void *user_data, CUpti_SubscriberHandle *handle);
// Makes no call into CUPTI.
void tp_guest_stop_callbacks(void);
CUptiResult tp_guest_enable_callback(bool enable, CUpti_CallbackDomain domain, CUpti_CallbackId id);
CUptiResult tp_guest_enable_domain(bool enable, CUpti_CallbackDomain domain);
