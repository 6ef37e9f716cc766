// Which state should be in force. These are pure functions: they read no clock and change nothing.
#pragma once

#include "agent/control/budget.h"
#include "agent/control/schedule.h"

struct tp_policy_inputs {
    uint64_t now_ns;
    // The request, and when its opposite takes over, or 0.
    bool paused;
    uint64_t pause_flips_ns;
    bool failed;
    bool guest_wants_records;
    bool guest_holds_buffers;
    struct tp_recorded_load new_load;
    struct tp_schedule_inputs program;
};

enum tp_guest_action {
    TP_GUEST_LEAVE_ALONE,
    TP_GUEST_RESUME,
    TP_GUEST_EVICT,
};

struct tp_policy {
    Tpagent__State state;
    uint64_t guest_active_ns;
    struct tp_budget budget;
    // Whether CUPTI comes and goes, and when.
    bool has_schedule;
    struct tp_schedule schedule;
    // The last decision, and when to decide again at the latest.
    Tpagent__State wanted;
    enum tp_guest_action guest_action;
    uint64_t wake_ns;
};

struct tp_policy tp_policy_decide(struct tp_policy policy, const struct tp_policy_inputs *inputs);
// That state really came into force at that time.
struct tp_policy tp_policy_entered(struct tp_policy policy, Tpagent__State state, uint64_t time_ns);
