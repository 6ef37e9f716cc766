// Which steps the flight recorder keeps evidence of, and how often the sampler looks.
#include "agent/sources/host/pace.h"
#include "agent/writer/flight/allowance.h"
#include "agent/writer/flight/slow_rule.h"
#include "tests/unit/unit.h"

#define MS TP_MILLISECOND
#define KIND(name) TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_##name

static struct tp_slow_rule rule;
static uint64_t now_ns;

static int start_afresh(void **state)
{
    (void)state;
    rule = (struct tp_slow_rule){0};
    now_ns = TP_SECOND;
    return 0;
}

// A mark of that kind after that time.
static struct tp_mark_verdict mark(Tpagent__StepMarkKind kind, uint64_t after_ns, uint64_t duration_ns,
                                   uint32_t tokens)
{
    now_ns += after_ns + duration_ns;
    return tp_judge_mark(
        &rule,
        &(struct tp_step_record){
            .kind = kind, .key = 1, .start_ns = now_ns - duration_ns, .end_ns = now_ns, .tokens = tokens});
}

UNIT_TEST(a_step_is_slow_against_the_spread_of_those_before_it)
{
    for (uint64_t i = 0; i < 40; i++)
        mark(KIND(OPTIMIZER), (100 + 10 * (i % 4)) * MS, 0, 0);
    assert_int_equal(mark(KIND(OPTIMIZER), 128 * MS, 0, 0).step.end_ns, 0);
    struct tp_slow_stretch slow = mark(KIND(OPTIMIZER), 180 * MS, 0, 0).step;
    assert_int_equal(slow.end_ns - slow.start_ns, 180 * MS);
    assert_in_range(slow.usual_ns, 110 * MS, 120 * MS);
}

UNIT_TEST(a_large_batch_and_the_one_that_waits_for_it_are_not_slow)
{
    size_t slow = 0;
    for (int round = 0; round < 20; round++) {
        slow = mark(KIND(BATCH), 2 * MS, 0, 2048).step.end_ns != 0;
        slow += mark(KIND(BATCH), 30 * MS, 0, 8).step.end_ns != 0;
        slow += mark(KIND(BATCH), 40 * MS, 0, 8).step.end_ns != 0;
        slow += mark(KIND(NO_WORK), 2 * MS, 0, 0).step.end_ns != 0;
        slow += mark(KIND(BATCH), 5 * TP_SECOND, 0, 8).step.end_ns != 0;
    }
    assert_int_equal(slow, 0);
    assert_int_not_equal(mark(KIND(BATCH), 30 * MS, 0, 8).step.end_ns, 0);
}

UNIT_TEST(a_gap_is_judged_apart_from_its_step)
{
    for (int i = 0; i < 10; i++)
        mark(KIND(RANGE), MS, 50 * MS, 0);
    struct tp_mark_verdict verdict = mark(KIND(RANGE), 300 * MS, 50 * MS, 0);
    assert_int_equal(verdict.gap.end_ns - verdict.gap.start_ns, 300 * MS);
    assert_int_equal(verdict.step.end_ns, 0);
}

UNIT_TEST(a_step_that_does_not_end_is_slow_unless_there_is_no_work)
{
    assert_int_equal(tp_judge_open_step(&rule, 1, now_ns).start_ns, 1);
    assert_int_equal(tp_judge_open_step(&rule, 1, now_ns).end_ns, now_ns);
    for (int i = 0; i < 10; i++)
        mark(KIND(BATCH), 20 * MS, 0, 8);
    assert_int_equal(tp_judge_open_step(&rule, 1, now_ns + 500 * MS).end_ns, 0);
    assert_int_equal(tp_judge_open_step(&rule, 1, now_ns + 2 * TP_SECOND).end_ns, now_ns + 2 * TP_SECOND);
    mark(KIND(NO_WORK), 20 * MS, 0, 0);
    assert_int_equal(tp_judge_open_step(&rule, 1, now_ns + 60 * TP_SECOND).end_ns, 0);
}

UNIT_TEST(an_allowance_refills_at_its_rate_up_to_its_burst)
{
    struct tp_allowance allowance = {100, .token_ns = TP_SECOND};
    tp_allowance_spend(&allowance, now_ns, 130);
    assert_true(tp_allowance_left(&allowance, now_ns) == -30);
    assert_int_equal(tp_allowance_left(&allowance, now_ns + 40 * TP_SECOND), 10);
    assert_int_equal(tp_allowance_left(&allowance, now_ns + 4000 * TP_SECOND), 100);
}

UNIT_TEST(sampling_between_windows_slows_with_its_cost_and_with_the_step)
{
    assert_int_equal(tp_look_period(20000), 10 * MS);
    assert_true(200000.0 / (double)tp_look_period(200000) < 0.006);
    assert_int_equal(tp_flight_period((struct tp_step_count){0}, 128 * TP_SECOND), TP_SECOND);
    assert_int_equal(tp_flight_period((struct tp_step_count){.has_no_work = true}, 128 * TP_SECOND),
                     250 * MS);
    assert_true(tp_steps_are_brisk((struct tp_step_count){.last_ns = 2, .period_ns = MS}, 1));
    assert_false(tp_steps_are_brisk((struct tp_step_count){.last_ns = 2, .period_ns = MS}, 3));
    assert_false(tp_steps_are_brisk((struct tp_step_count){.last_ns = 2, .period_ns = 50 * MS}, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_step_is_slow_against_the_spread_of_those_before_it, start_afresh),
        cmocka_unit_test_setup(a_large_batch_and_the_one_that_waits_for_it_are_not_slow, start_afresh),
        cmocka_unit_test_setup(a_gap_is_judged_apart_from_its_step, start_afresh),
        cmocka_unit_test_setup(a_step_that_does_not_end_is_slow_unless_there_is_no_work, start_afresh),
        cmocka_unit_test_setup(an_allowance_refills_at_its_rate_up_to_its_burst, start_afresh),
        cmocka_unit_test(sampling_between_windows_slows_with_its_cost_and_with_the_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
