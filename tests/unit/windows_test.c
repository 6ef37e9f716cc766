// When windows open under TPAGENT_EVERY, and where CUPTI may be detached.
#include "agent/control/schedule.h"
#include "agent/sources/cupti/detach_rule.h"
#include "tests/unit/unit.h"

#define STEP (50 * TP_MILLISECOND)
#define EVERY (60 * TP_SECOND)

// A program that steps evenly, beside a schedule.
struct job {
    struct tp_schedule schedule;
    struct tp_schedule_inputs inputs;
    unsigned windows[TPAGENT__WINDOW_CAUSE__WINDOW_CAUSE_SILENCE + 1];
    uint64_t recorded_steps;
    uint64_t opened_wall_ns;
    bool meets_new_code;
};

static struct job new_job(uint64_t seed, uint64_t monotonic_ns)
{
    return (struct job){tp_schedule_new(EVERY, seed, false),
                        .inputs = {monotonic_ns, .wall_ns = 1000 * EVERY}};
}

static void pass_time(struct job *job, uint64_t duration_ns)
{
    job->inputs.now_ns += duration_ns;
    job->inputs.wall_ns += duration_ns;
}

static void decide(struct job *job)
{
    struct tp_schedule_inputs *inputs = &job->inputs;
    bool was_open = job->schedule.phase == TP_SCHEDULE_OPEN;
    inputs->holds_step = job->schedule.held_step && inputs->steps.count >= job->schedule.held_step;
    if (tp_schedule_is_open(&job->schedule, inputs, &(uint64_t){UINT64_MAX}) && !was_open) {
        job->windows[job->schedule.window.cause]++;
        job->opened_wall_ns = inputs->wall_ns;
    }
    if (job->schedule.phase == TP_SCHEDULE_PREPARING)
        tp_schedule_prepared(&job->schedule, inputs);
}

static void run_for(struct job *job, uint64_t duration_ns, uint64_t step_ns)
{
    struct tp_step_count *steps = &job->inputs.steps;
    for (uint64_t end_ns = job->inputs.now_ns + duration_ns; job->inputs.now_ns < end_ns;) {
        job->recorded_steps += job->schedule.phase == TP_SCHEDULE_OPEN;
        pass_time(job, step_ns);
        *steps = (struct tp_step_count){steps->count + 1, job->inputs.now_ns, step_ns,
                                        .no_work_ns = steps->no_work_ns};
        job->inputs.launch_ns = job->inputs.now_ns;
        if (job->meets_new_code)
            job->inputs.new_code_ns = job->inputs.now_ns;
        decide(job);
    }
}

static void wait_for_work(struct job *job, uint64_t duration_ns)
{
    job->inputs.steps.has_no_work = true;
    for (uint64_t waited_ns = 0; waited_ns < duration_ns; waited_ns += STEP) {
        pass_time(job, STEP);
        decide(job);
    }
    job->inputs.steps.no_work_ns += duration_ns;
}

#define WINDOWS(job, cause) ((job).windows[TPAGENT__WINDOW_CAUSE__WINDOW_CAUSE_##cause])

UNIT_TEST(each_interval_has_one_window_of_a_few_steps)
{
    struct job job = new_job(1, TP_SECOND);
    run_for(&job, 20 * EVERY, STEP);
    assert_int_equal(WINDOWS(job, SCHEDULE), 20);
    assert_int_equal(WINDOWS(job, SHIFT), 0);
    assert_int_equal(job.recorded_steps, 20 * 4);
}

UNIT_TEST(ranks_agree_and_other_jobs_differ)
{
    struct job jobs[] = {new_job(1, TP_SECOND), new_job(1, 777 * TP_SECOND), new_job(2, TP_SECOND)};
    for (size_t i = 0; i < 3; i++)
        run_for(&jobs[i], 3 * EVERY, STEP);
    assert_int_equal(jobs[0].opened_wall_ns, jobs[1].opened_wall_ns);
    assert_int_not_equal(jobs[0].opened_wall_ns, jobs[2].opened_wall_ns);
}

UNIT_TEST(a_shift_opens_one_window_and_a_hiccup_none)
{
    struct job job = new_job(1, TP_SECOND);
    run_for(&job, EVERY * 2 / 3, STEP);
    run_for(&job, 1, 10 * STEP);
    run_for(&job, 5 * TP_SECOND, STEP);
    assert_int_equal(WINDOWS(job, SHIFT), 0);
    run_for(&job, 4 * TP_SECOND, 2 * STEP);
    assert_int_equal(WINDOWS(job, SHIFT), 1);
    run_for(&job, 5 * EVERY, 2 * STEP);
    assert_int_equal(WINDOWS(job, SHIFT), 1);
}

UNIT_TEST(shifts_are_limited_to_about_one_in_an_interval)
{
    struct job job = new_job(1, TP_SECOND);
    for (unsigned i = 0; i < 60; i++)
        run_for(&job, EVERY / 6, i % 2 ? STEP : 3 * STEP);
    assert_in_range(WINDOWS(job, SHIFT), 5, 10 + 3);
}

UNIT_TEST(a_suspected_stall_opens_a_few_windows_in_a_burst)
{
    struct job job = new_job(1, TP_SECOND);
    job.inputs.suspects_stall = true;
    run_for(&job, EVERY / 2, STEP);
    assert_int_equal(WINDOWS(job, SILENCE), 3);
}

UNIT_TEST(a_start_up_ends_although_new_code_keeps_coming)
{
    struct job job = new_job(1, TP_SECOND);
    job.schedule = tp_schedule_new(EVERY, 1, true);
    job.meets_new_code = true;
    run_for(&job, 250 * STEP, STEP);
    assert_int_equal(job.schedule.phase, TP_SCHEDULE_OPEN);
    run_for(&job, 10 * STEP, STEP);
    assert_int_equal(job.schedule.phase, TP_SCHEDULE_RESTING);
}

UNIT_TEST(a_start_up_waits_for_a_servers_first_batch)
{
    for (int is_starting = 0; is_starting < 2; is_starting++) {
        struct job job = new_job(1, TP_SECOND);
        job.schedule = tp_schedule_new(EVERY, 1, true);
        job.inputs.server_is_starting = is_starting;
        pass_time(&job, 30 * TP_SECOND);
        job.inputs.launch_ns = job.inputs.now_ns;
        decide(&job);
        assert_int_equal(job.schedule.phase, is_starting ? TP_SCHEDULE_OPEN : TP_SCHEDULE_RESTING);
    }
}

UNIT_TEST(a_servers_windows_fall_among_its_batches_and_waiting_is_no_shift)
{
    struct job job = new_job(1, TP_SECOND);
    run_for(&job, 10 * TP_SECOND, STEP);
    for (unsigned burst = 0; burst < 200; burst++) {
        unsigned windows = WINDOWS(job, SCHEDULE);
        wait_for_work(&job, burst / 20 % 2 ? 5 * TP_SECOND : STEP);
        // One that a batch has prepared may open just after the last.
        assert_true(WINDOWS(job, SCHEDULE) == windows ||
                    job.opened_wall_ns < job.inputs.wall_ns - 4 * TP_SECOND);
        run_for(&job, 2 * TP_SECOND, STEP);
    }
    assert_in_range(WINDOWS(job, SCHEDULE), 15, 16);
    assert_int_equal(WINDOWS(job, SHIFT), 0);
}

UNIT_TEST(a_window_outlasts_a_wait_for_work_unless_something_else_launches)
{
    for (int launches = 0; launches < 2; launches++) {
        struct job job = new_job(1, TP_SECOND);
        run_for(&job, 2 * STEP, STEP);
        wait_for_work(&job, 10 * EVERY);
        assert_int_equal(WINDOWS(job, SCHEDULE), 1);
        job.inputs.launch_ns = launches ? job.inputs.now_ns : job.inputs.launch_ns;
        decide(&job);
        assert_int_equal(job.schedule.phase, launches ? TP_SCHEDULE_RESTING : TP_SCHEDULE_OPEN);
        run_for(&job, 10 * STEP, STEP);
        assert_int_equal(job.recorded_steps, launches ? 0 : 4);
    }
}

UNIT_TEST(a_window_of_replays_holds_whole_rounds_of_pieces)
{
    struct job job = new_job(1, TP_SECOND);
    job.inputs.pieces = 32;
    run_for(&job, EVERY, STEP);
    assert_int_equal(job.recorded_steps, 5 * 32);
}

// How long a window without marks stays open. The program launches one kernel that often, from first_ns on.
static uint64_t unmarked_length(uint64_t first_ns, uint64_t period_ns)
{
    struct job job = new_job(1, TP_SECOND);
    struct tp_schedule_inputs *inputs = &job.inputs;
    struct tp_recurrence *seen = &inputs->recurrence;
    job.schedule.phase = TP_SCHEDULE_OPEN;
    *seen = (struct tp_recurrence){.start_ns = inputs->now_ns, .last_ns = inputs->now_ns};
    for (uint64_t due_ns = seen->start_ns + first_ns;
         tp_schedule_is_open(&job.schedule, inputs, &(uint64_t){UINT64_MAX});
         inputs->now_ns += TP_MILLISECOND) {
        for (; due_ns <= inputs->now_ns; due_ns += period_ns) {
            seen->longest_ns = tp_max(seen->longest_ns, due_ns - seen->last_ns);
            seen->last_ns = due_ns;
            seen->runs++;
        }
    }
    return (inputs->now_ns - seen->start_ns) / TP_MILLISECOND;
}

UNIT_TEST(a_window_without_marks_lasts_five_turns_within_bounds)
{
    assert_int_equal(unmarked_length(0, TP_MILLISECOND), 150);
    assert_int_equal(unmarked_length(TP_MILLISECOND, TP_SECOND), 5000);
    assert_int_equal(unmarked_length(900 * TP_MILLISECOND, TP_SECOND), 5000);
    assert_int_equal(unmarked_length(1000 * TP_SECOND, TP_SECOND), 60000);
    // After a pause of 10 s, 50,000 runs take half a second.
    assert_in_range(unmarked_length(10 * TP_SECOND, TP_MILLISECOND / 100), 10500, 10502);
}

UNIT_TEST(the_leak_of_a_year_stays_below_64_mb)
{
    struct job job = new_job(1, TP_SECOND);
    struct tp_schedule_inputs *inputs = &job.inputs;
    for (uint64_t end_ns = inputs->wall_ns + 365 * 86400 * TP_SECOND; inputs->wall_ns < end_ns;
         inputs->detaches++) {
        tp_schedule_rest(&job.schedule, inputs);
        inputs->wall_ns = job.schedule.due_wall_ns;
    }
    assert_in_range(inputs->detaches, 128, 64000 / 90);
}

static const struct tp_detach_facts plain = {
    .now_ns = 100 * TP_SECOND, .cupti_version = 130001, .devices = 1};

UNIT_TEST(the_thread_that_replays_is_the_one_that_detaches)
{
    struct tp_detach_facts facts = plain;
    assert_int_equal(tp_plan_detach(&facts).point, TP_DETACH_AT_A_CALL);
    facts.habits.replayer = 7;
    assert_int_equal(tp_plan_detach(&facts).thread, 7);
}

UNIT_TEST(collectives_need_an_idle_step)
{
    struct tp_detach_facts facts = plain;
    facts.habits.seen = TP_HABIT_COLLECTIVES;
    assert_int_equal(tp_plan_detach(&facts).point, TP_DETACH_NEVER);
    facts.steps_go_on = true;
    assert_int_equal(tp_plan_detach(&facts).point, TP_DETACH_AT_AN_IDLE_STEP);
}

UNIT_TEST(each_hazard_keeps_cupti_attached_with_a_reason)
{
    struct tp_detach_facts facts[] = {plain, plain, plain, plain, plain, plain, plain, plain, plain};
    facts[0].has_guest = facts[1].has_fault = facts[2].has_special_collector = true;
    facts[3].has_conditional_graphs = true;
    facts[4].cupti_version = 24;
    facts[5].devices = 2;
    facts[6].habits.replayer = TP_SEVERAL_THREADS;
    facts[7].habits.seen = TP_HABIT_UNRECORDED_REPLAYS;
    facts[8].habits.launcher_changed_ns = plain.now_ns - TP_SECOND / 2;
    for (size_t i = 0; i < TP_COUNT(facts); i++) {
        assert_int_equal(tp_plan_detach(&facts[i]).point, TP_DETACH_NEVER);
        assert_non_null(tp_plan_detach(&facts[i]).obstacle);
    }
    facts[8].now_ns += TP_SECOND;
    assert_null(tp_plan_detach(&facts[8]).obstacle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_interval_has_one_window_of_a_few_steps),
        cmocka_unit_test(ranks_agree_and_other_jobs_differ),
        cmocka_unit_test(a_shift_opens_one_window_and_a_hiccup_none),
        cmocka_unit_test(shifts_are_limited_to_about_one_in_an_interval),
        cmocka_unit_test(a_suspected_stall_opens_a_few_windows_in_a_burst),
        cmocka_unit_test(a_start_up_ends_although_new_code_keeps_coming),
        cmocka_unit_test(a_start_up_waits_for_a_servers_first_batch),
        cmocka_unit_test(a_servers_windows_fall_among_its_batches_and_waiting_is_no_shift),
        cmocka_unit_test(a_window_outlasts_a_wait_for_work_unless_something_else_launches),
        cmocka_unit_test(a_window_of_replays_holds_whole_rounds_of_pieces),
        cmocka_unit_test(a_window_without_marks_lasts_five_turns_within_bounds),
        cmocka_unit_test(the_leak_of_a_year_stays_below_64_mb),
        cmocka_unit_test(the_thread_that_replays_is_the_one_that_detaches),
        cmocka_unit_test(collectives_need_an_idle_step),
        cmocka_unit_test(each_hazard_keeps_cupti_attached_with_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
