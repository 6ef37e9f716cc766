// Where CUPTI may be detached. A pure function of what has been seen, which allows only what has been shown
// to be safe on a GPU. docs/always-on.md has the evidence for each rule.
#pragma once

#include "agent/driver/habits.h"

struct tp_detach_facts {
    uint64_t now_ns;
    struct tp_habits habits;
    uint32_t cupti_version;
    unsigned devices;
    bool has_guest;
    bool has_fault;
    // Line samples, copies of tensors or hardware tracing.
    bool has_special_collector;
    bool has_conditional_graphs;
    bool is_one_of_several_ranks;
    // Or they will, once a server has work again.
    bool steps_go_on;
};

// Whether a kernel on the GPU may be waiting for another process.
static inline bool tp_waits_for_other_ranks(const struct tp_detach_facts *facts)
{
    return facts->is_one_of_several_ranks || facts->habits.seen & TP_HABIT_COLLECTIVES;
}

enum tp_detach_point {
    TP_DETACH_NEVER,
    // As any call into the driver returns.
    TP_DETACH_AT_A_CALL,
    // At the end of a step, with its thread held until the GPU has nothing left to run.
    TP_DETACH_AT_AN_IDLE_STEP,
};

struct tp_detach_plan {
    enum tp_detach_point point;
    // The thread that must do it, or 0 for any.
    uint32_t thread;
    // A constant string, for TP_DETACH_NEVER.
    const char *obstacle;
};

struct tp_detach_plan tp_plan_detach(const struct tp_detach_facts *facts);
