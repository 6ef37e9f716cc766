// When a program counts as stalled, with CUPTI attached and without.
#include "agent/sources/host/stall_rule.h"
#include "tests/unit/unit.h"

// When the steps stopped.
#define STOP (1000 * TP_SECOND)

static const struct tp_stall_facts detached = {.hang_after_ns = 10 * TP_SECOND,
                                               .watched_since_ns = TP_SECOND,
                                               .launch_ns = STOP / 2,
                                               .gpu_activity = TP_GPU_UNKNOWN};

static struct tp_stall_verdict after(unsigned seconds, struct tp_stall_facts facts)
{
    facts.now_ns = STOP + seconds * TP_SECOND;
    return tp_judge_stall(&facts);
}

UNIT_TEST(any_sign_of_work_is_no_stall)
{
    struct tp_stall_facts facts = detached;
    facts.listening_since_ns = TP_SECOND;
    facts.step_ns = facts.collective_ns = facts.launch_ns = STOP;
    assert_int_equal(after(10, facts).since_ns, 0);
    assert_int_equal(after(11, facts).since_ns, STOP);
    struct tp_stall_facts working[] = {facts, facts, facts, facts};
    working[0].launch_ns = working[1].step_ns = working[2].collective_ns = working[3].gpu_worked_ns =
        STOP + 600 * TP_SECOND;
    for (size_t i = 0; i < TP_COUNT(working); i++)
        assert_int_equal(after(601, working[i]).since_ns, 0);
    facts.step_period_ns = 20 * TP_SECOND;
    assert_int_equal(after(60, facts).since_ns, 0);
    assert_int_equal(after(61, facts).since_ns, STOP);
}

UNIT_TEST(marks_and_the_gpu_together_need_no_window)
{
    struct tp_stall_facts facts[] = {detached, detached};
    facts[0].step_ns = facts[1].collective_ns = STOP;
    facts[0].gpu_activity = TP_GPU_IDLE;
    facts[1].gpu_activity = TP_GPU_SPINNING;
    for (size_t i = 0; i < TP_COUNT(facts); i++) {
        assert_false(after(6, facts[i]).wants_window);
        assert_int_equal(after(11, facts[i]).since_ns, STOP);
    }
}

UNIT_TEST(either_alone_asks_for_a_window_which_decides_as_soon)
{
    struct tp_stall_facts facts[] = {detached, detached};
    facts[0].step_ns = facts[1].gpu_worked_ns = STOP;
    facts[1].gpu_activity = TP_GPU_IDLE;
    for (size_t i = 0; i < TP_COUNT(facts); i++) {
        assert_false(after(5, facts[i]).wants_window);
        assert_true(after(6, facts[i]).wants_window);
        assert_int_equal(after(600, facts[i]).since_ns, 0);
        facts[i].listening_since_ns = STOP + 6 * TP_SECOND;
        assert_int_equal(after(11, facts[i]).since_ns, STOP);
    }
}

UNIT_TEST(a_suspicion_that_a_launch_refuted_does_not_return)
{
    struct tp_stall_facts facts = detached;
    facts.step_ns = STOP;
    facts.launch_ns = STOP + 6 * TP_SECOND;
    facts.gpu_activity = TP_GPU_IDLE;
    assert_false(after(600, facts).wants_window);
    assert_int_equal(after(600, facts).since_ns, 0);
}

UNIT_TEST(without_such_signs_a_silence_counts_from_the_next_window)
{
    struct tp_stall_facts facts = detached;
    assert_false(after(0, facts).wants_window);
    facts.listening_since_ns = STOP;
    assert_int_equal(after(10, facts).since_ns, 0);
    assert_int_equal(after(11, facts).since_ns, STOP);
}

UNIT_TEST(a_server_without_work_has_not_stalled_unless_its_gpu_is_in_use)
{
    struct tp_stall_facts facts = detached;
    facts.listening_since_ns = TP_SECOND;
    facts.step_ns = facts.launch_ns = STOP;
    facts.has_no_work = true;
    assert_int_equal(after(600, facts).since_ns, 0);
    struct tp_stall_facts used[] = {facts, facts};
    used[0].gpu_activity = TP_GPU_SPINNING;
    used[1].launch_ns = STOP + 60 * TP_SECOND;
    for (size_t i = 0; i < TP_COUNT(used); i++)
        assert_int_equal(after(600, used[i]).since_ns, used[i].launch_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_sign_of_work_is_no_stall),
        cmocka_unit_test(marks_and_the_gpu_together_need_no_window),
        cmocka_unit_test(either_alone_asks_for_a_window_which_decides_as_soon),
        cmocka_unit_test(a_suspicion_that_a_launch_refuted_does_not_return),
        cmocka_unit_test(without_such_signs_a_silence_counts_from_the_next_window),
        cmocka_unit_test(a_server_without_work_has_not_stalled_unless_its_gpu_is_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
