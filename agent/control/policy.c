#include "agent/control/policy.h"

// How long a guest that has stopped may keep its buffers before we flush them for it.
#define GUEST_PATIENCE (30 * TP_SECOND)

static bool is_paused(struct tp_policy *policy, const struct tp_policy_inputs *inputs)
{
    if (inputs->pause_flips_ns > inputs->now_ns)
        policy->wake_ns = inputs->pause_flips_ns;
    return inputs->paused != (inputs->pause_flips_ns && inputs->pause_flips_ns <= inputs->now_ns);
}

// A guest may start again before it has taken its last buffers back, or never ask for them.
static bool guest_has_records(struct tp_policy *policy, const struct tp_policy_inputs *inputs)
{
    bool is_handed_over = policy->state == TP_STATE(HANDED_OVER);
    if (inputs->guest_wants_records) {
        policy->guest_active_ns = inputs->now_ns;
        policy->guest_action = is_handed_over ? TP_GUEST_RESUME : TP_GUEST_LEAVE_ALONE;
        return true;
    }
    bool lingers = is_handed_over && inputs->guest_holds_buffers;
    bool is_overdue = lingers && inputs->now_ns - policy->guest_active_ns >= GUEST_PATIENCE;
    policy->guest_action = is_overdue ? TP_GUEST_EVICT : TP_GUEST_LEAVE_ALONE;
    return lingers && !is_overdue;
}

static Tpagent__State wanted_state(struct tp_policy *policy, const struct tp_policy_inputs *inputs)
{
    bool paused = is_paused(policy, inputs);
    bool is_lent = guest_has_records(policy, inputs);
    if (policy->has_schedule && (is_lent || inputs->failed || paused))
        tp_schedule_rest(&policy->schedule, &inputs->program);
    if (is_lent)
        return TP_STATE(HANDED_OVER);
    if (inputs->failed)
        return TP_STATE(FAILED);
    if (paused)
        return TP_STATE(PAUSED);
    if (policy->has_schedule && !tp_schedule_is_open(&policy->schedule, &inputs->program, &policy->wake_ns))
        return policy->schedule.every_ns ? TP_STATE(BETWEEN_WINDOWS) : TP_STATE(PAUSED);
    if (policy->budget.share == 0)
        return TP_STATE(RECORDING);
    if (policy->state != TP_STATE(RECORDING) && policy->state != TP_STATE(BETWEEN_WINDOWS))
        tp_budget_restart(&policy->budget, inputs->now_ns);
    return tp_budget_is_open(&policy->budget, inputs->now_ns, &policy->wake_ns) ? TP_STATE(RECORDING)
                                                                                : TP_STATE(BETWEEN_WINDOWS);
}

struct tp_policy tp_policy_decide(struct tp_policy policy, const struct tp_policy_inputs *inputs)
{
    policy.wake_ns = UINT64_MAX;
    tp_budget_observe(&policy.budget, inputs->new_load);
    policy.wanted = wanted_state(&policy, inputs);
    return policy;
}

struct tp_policy tp_policy_entered(struct tp_policy policy, Tpagent__State state, uint64_t time_ns)
{
    if (policy.budget.share > 0 && (policy.state == TP_STATE(RECORDING) || state == TP_STATE(RECORDING)))
        tp_budget_switched(&policy.budget, state == TP_STATE(RECORDING), time_ns);
    policy.state = state;
    policy.wake_ns = 0;
    return policy;
}
