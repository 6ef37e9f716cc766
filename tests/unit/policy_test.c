#include "agent/control/policy.h"
#include "tests/unit/unit.h"

#define START (100 * TP_SECOND)

static struct tp_policy advance(struct tp_policy policy, struct tp_policy_inputs inputs)
{
    policy = tp_policy_decide(policy, &inputs);
    return policy.wanted == policy.state ? policy : tp_policy_entered(policy, policy.wanted, inputs.now_ns);
}

static struct tp_policy fresh(double share)
{
    return (struct tp_policy){TP_STATE(PAUSED), .budget = tp_budget_new(share, 7)};
}

UNIT_TEST(a_guest_comes_before_a_failure_and_a_failure_before_a_pause)
{
    struct tp_policy_inputs inputs = {START, .paused = true, .failed = true, .guest_wants_records = true};
    assert_int_equal(advance(fresh(0), inputs).state, TP_STATE(HANDED_OVER));
    inputs.guest_wants_records = false;
    assert_int_equal(advance(fresh(0), inputs).state, TP_STATE(FAILED));
    inputs.failed = false;
    assert_int_equal(advance(fresh(0), inputs).state, TP_STATE(PAUSED));
    inputs.paused = false;
    assert_int_equal(advance(fresh(0), inputs).state, TP_STATE(RECORDING));
}

UNIT_TEST(a_timed_pause_ends_by_itself)
{
    struct tp_policy_inputs inputs = {START, .paused = true, .pause_flips_ns = START + TP_SECOND};
    struct tp_policy policy = advance(fresh(0), inputs);
    assert_int_equal(policy.state, TP_STATE(PAUSED));
    assert_int_equal(policy.wake_ns, START + TP_SECOND);
    inputs.now_ns = policy.wake_ns;
    assert_int_equal(advance(policy, inputs).state, TP_STATE(RECORDING));
}

UNIT_TEST(a_guest_that_has_stopped_keeps_its_buffers_for_half_a_minute)
{
    struct tp_policy policy =
        advance(fresh(0), (struct tp_policy_inputs){START, .guest_wants_records = true});
    struct tp_policy_inputs inputs = {START + 29 * TP_SECOND, .guest_holds_buffers = true};
    policy = advance(policy, inputs);
    assert_int_equal(policy.state, TP_STATE(HANDED_OVER));
    assert_int_equal(policy.guest_action, TP_GUEST_LEAVE_ALONE);
    assert_int_equal(
        advance(policy, (struct tp_policy_inputs){inputs.now_ns, .guest_wants_records = true}).guest_action,
        TP_GUEST_RESUME);
    inputs.now_ns += TP_SECOND;
    policy = advance(policy, inputs);
    assert_int_equal(policy.state, TP_STATE(RECORDING));
    assert_int_equal(policy.guest_action, TP_GUEST_EVICT);
}

struct outcome {
    double recorded_share;
    // Recorded time times its windows' weights, as a share of all time.
    double estimated_share;
    bool is_unmet;
};

static struct outcome simulate(double share, double runs_a_second, bool awaited)
{
    struct tp_policy policy = fresh(share);
    struct tp_policy_inputs inputs = {.now_ns = START};
    struct outcome outcome = {0};
    const uint64_t length_ns = 600 * TP_SECOND;
    while (inputs.now_ns < START + length_ns) {
        policy = advance(policy, inputs);
        uint64_t passed_ns = tp_max(policy.wake_ns, inputs.now_ns) - inputs.now_ns;
        double recorded_ns = policy.state == TP_STATE(RECORDING) ? (double)passed_ns : 0;
        uint64_t runs = (uint64_t)(recorded_ns * runs_a_second / 1e9);
        inputs.new_load = (struct tp_recorded_load){.runs = runs, .awaited_launches = awaited ? runs : 0};
        inputs.now_ns += passed_ns;
        outcome.recorded_share += recorded_ns / (double)length_ns;
        outcome.estimated_share += recorded_ns * policy.budget.window.weight / (double)length_ns;
    }
    outcome.is_unmet = policy.budget.is_unmet;
    return outcome;
}

UNIT_TEST(windows_keep_to_the_budget_and_their_weights_make_up_the_whole)
{
    // A run costs a microsecond, so recording all of them would cost 10%.
    struct outcome outcome = simulate(0.005, 100000, false);
    assert_in_range(outcome.recorded_share * 1000, 30, 50);
    assert_in_range(outcome.estimated_share * 1000, 990, 1010);
    assert_false(outcome.is_unmet);
}

UNIT_TEST(a_cheap_program_is_recorded_without_a_break)
{
    assert_true(simulate(0.005, 100, false).recorded_share > 0.98);
}

UNIT_TEST(a_budget_below_the_cost_between_windows_is_unmet)
{
    assert_true(simulate(0.005, 100000, true).is_unmet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_guest_comes_before_a_failure_and_a_failure_before_a_pause),
        cmocka_unit_test(a_timed_pause_ends_by_itself),
        cmocka_unit_test(a_guest_that_has_stopped_keeps_its_buffers_for_half_a_minute),
        cmocka_unit_test(windows_keep_to_the_budget_and_their_weights_make_up_the_whole),
        cmocka_unit_test(a_cheap_program_is_recorded_without_a_break),
        cmocka_unit_test(a_budget_below_the_cost_between_windows_is_unmet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
