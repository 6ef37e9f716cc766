// The driver call that a thread is in, and what the driver has reported during it.
#pragma once

#include "agent/core/bytes.h"
#include "agent/core/thread.h"

// A launch was captured, but the source cannot name its node.
#define TP_UNNAMED_NODE UINT64_MAX

enum tp_driver_call_kind {
    TP_IN_NO_CALL,
    TP_IN_LAUNCH,
    TP_IN_MODULE_LOAD,
    TP_IN_LIBRARY_LOAD,
    TP_IN_INSTANTIATE,
    // The calls that follow are the agent's.
    TP_IN_OWN_WORK,
};

struct tp_driver_call {
    enum tp_driver_call_kind kind;
    // The mode word, and the time, when it began.
    uint32_t mode;
    uint64_t time_ns;
    // The graph node that a capture made of a launch, or the image that a module load brought in. Else 0.
    uint64_t created;
    // A module load's image, or the nodes of an instantiation.
    struct tp_bytes collected;
};

struct tp_driver_call *tp_driver_call(struct tp_thread *thread);
void tp_driver_call_begin(struct tp_thread *thread, enum tp_driver_call_kind kind);
void tp_driver_call_end(struct tp_thread *thread);
