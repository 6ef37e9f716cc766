// What changes the program's speed from outside its code, as docs/settings.md lists it. The agent's own
// settings are in settings.h.
#pragma once

#include "agent/core/base.h"

// Any thread. name must live for good, and an empty value is known to be unset. False if it was not sent.
bool tp_send_setting(uint64_t time_ns, const char *name, const char *value);

// Once, as CUDA starts: that is when it reads its own, and no other thread may call getenv safely.
void tp_send_variables(void);
// These two are for one thread at a time, and send only what is new.
void tp_send_cpu_count(void);
void tp_send_nvidia_libraries(void);
