// The driver's functions that the host collector times.
#pragma once

#include "agent/core/channel/records.h"

struct tp_timed_function {
    char name[64];
    Tpagent__Api api;
    // It is meant to return at once, so only a slow call is a wait.
    bool is_asynchronous;
};

// The number, from 1, of a function such as cuMemcpyHtoDAsync_v2_ptsz. 0 for one that is not timed. Numbers
// are given out on one thread, before any call is timed.
uint8_t tp_timed_function_number(const char *symbol);
// For any thread.
const struct tp_timed_function *tp_timed_function(uint8_t number);
