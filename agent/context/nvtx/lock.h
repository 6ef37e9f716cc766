// The one lock over what NVTX calls share between threads. It is held across a fork, so a child can use it.
#pragma once

// Before the first use. Callable more than once.
void tp_nvtx_lock_prepare(void);
void tp_nvtx_lock(void);
void tp_nvtx_unlock(void);
