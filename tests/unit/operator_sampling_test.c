#include "agent/context/torch/sampling.h"
#include "tests/unit/unit.h"

struct program {
    struct tp_sampling sampling;
    uint64_t launches;
    uint64_t sampled_launches;
};

static struct program *start_program(void)
{
    struct program *program = calloc(1, sizeof *program);
    tp_sampling_begin(&program->sampling);
    return program;
}

static bool launch(struct program *program, uint64_t site, uint64_t place, uint32_t weight)
{
    bool on = program->sampling.on;
    program->launches++;
    program->sampled_launches += on;
    tp_sampling_launch(&program->sampling, (struct tp_sampled_launch){site, on ? place + 1 : 0, weight});
    return on;
}

// Equal layers between a first and a last kernel. Returns the share of it that was sampled.
static double run_model(struct program *program, unsigned layers, unsigned kernels, uint64_t first_site)
{
    unsigned sampled = launch(program, first_site, 0, 1);
    for (unsigned layer = 1; layer <= layers; layer++)
        for (unsigned kernel = 1; kernel <= kernels; kernel++)
            sampled += launch(program, first_site + kernel, layer, 1);
    sampled += launch(program, first_site + kernels + 1, 0, 1);
    return sampled / (layers * kernels + 2.0);
}

static double share_of(struct program *program)
{
    double share = (double)program->sampled_launches / (double)program->launches;
    free(program);
    return share;
}

UNIT_TEST(an_optimizer_gives_whole_steps_that_thin_out)
{
    struct program *program = start_program();
    const unsigned expected[] = {0, 2, 6, 14, 30, 62, 126, 254, 385, 516};
    for (unsigned step = 0, next = 0; step < 600; step++) {
        bool is_expected = next < TP_COUNT(expected) && step == expected[next];
        next += is_expected;
        assert_true(run_model(program, 8, 40, 100) == is_expected);
        tp_sampling_mark(&program->sampling, 1);
    }
    free(program);
}

UNIT_TEST(several_optimizers_are_sampled_together)
{
    struct program *program = start_program();
    unsigned whole = 0;
    for (unsigned step = 0; step < 20000; step++) {
        double first = run_model(program, 2, 10, 100);
        tp_sampling_mark(&program->sampling, 1);
        whole += first + run_model(program, 2, 10, 200) == 2 && step > 1 && step < 40;
        tp_sampling_mark(&program->sampling, 2);
    }
    assert_in_range(whole, 2, 5);
    assert_true(share_of(program) < 0.01);
}

UNIT_TEST(a_sample_holds_a_whole_round_of_optimizers_that_step_unevenly)
{
    struct program *program = start_program();
    unsigned whole_rounds = 0;
    for (unsigned round = 0; round < 20000; round++) {
        double sampled = 0;
        for (unsigned critic = 0; critic < 3; critic++) {
            sampled += run_model(program, 2, 10, 100);
            tp_sampling_mark(&program->sampling, 1);
        }
        sampled += run_model(program, 2, 10, 200);
        tp_sampling_mark(&program->sampling, 2);
        whole_rounds += sampled == 4 && round > 1 && round < 60;
    }
    assert_true(whole_rounds >= 2);
    assert_true(share_of(program) < 0.01);
}

UNIT_TEST(a_new_optimizer_takes_over)
{
    struct program *program = start_program();
    unsigned late_samples = 0;
    for (unsigned step = 0; step < 1000; step++) {
        double sampled = run_model(program, 2, 10, 100);
        assert_true(sampled == 0 || sampled == 1);
        late_samples += step > 300 && sampled == 1;
        tp_sampling_mark(&program->sampling, step < 10 ? 1 : 2);
    }
    assert_in_range(late_samples, 3, 7);
    free(program);
}

UNIT_TEST(an_evaluation_after_training_is_sampled)
{
    struct program *program = start_program();
    for (unsigned step = 0; step < 20; step++) {
        run_model(program, 8, 40, 100);
        tp_sampling_mark(&program->sampling, 1);
    }
    unsigned whole = 0;
    for (unsigned step = 0; step < 40; step++)
        whole += run_model(program, 8, 15, 500) == 1;
    assert_true(whole >= 1);
    free(program);
}

UNIT_TEST(without_marks_steps_of_any_length_are_held_whole)
{
    for (unsigned layers = 2; layers <= 128; layers *= 4) {
        struct program *program = start_program();
        unsigned whole = 0;
        unsigned untouched = 0;
        for (unsigned step = 0; step < 40; step++) {
            double sampled = run_model(program, layers, 40, 100);
            assert_true(step > 0 || sampled == 1);
            whole += step >= 3 && sampled == 1;
            untouched += sampled == 0;
        }
        assert_true(whole >= 2 && untouched >= 24);
        for (unsigned step = 0; step < 600; step++)
            run_model(program, layers, 40, 100);
        program->launches = program->sampled_launches = 0;
        for (unsigned step = 0; step < 2600; step++)
            run_model(program, layers, 40, 100);
        double share = share_of(program);
        assert_true(share > 0.005 && share < 0.01);
    }
}

UNIT_TEST(a_short_program_is_sampled_whole)
{
    struct program *program = start_program();
    for (unsigned step = 0; step < 50; step++)
        run_model(program, 1, 3, 100);
    assert_true(share_of(program) == 1);
}

UNIT_TEST(new_work_after_a_long_set_up_is_sampled)
{
    struct program *program = start_program();
    for (unsigned parameter = 0; parameter < 5000; parameter++)
        launch(program, 1, 0, 1);
    assert_true(run_model(program, 32, 40, 100) > 0.999);
    free(program);
}

UNIT_TEST(endless_novelty_stays_cheap_with_or_without_a_budget)
{
    for (uint32_t weight = 1; weight <= 50; weight += 49) {
        struct program *program = start_program();
        for (uint64_t i = 0; i < 10000000 / weight; i++)
            launch(program, i / 50, 0, weight);
        assert_true(share_of(program) < 0.015);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_optimizer_gives_whole_steps_that_thin_out),
        cmocka_unit_test(several_optimizers_are_sampled_together),
        cmocka_unit_test(a_sample_holds_a_whole_round_of_optimizers_that_step_unevenly),
        cmocka_unit_test(a_new_optimizer_takes_over),
        cmocka_unit_test(an_evaluation_after_training_is_sampled),
        cmocka_unit_test(without_marks_steps_of_any_length_are_held_whole),
        cmocka_unit_test(a_short_program_is_sampled_whole),
        cmocka_unit_test(new_work_after_a_long_set_up_is_sampled),
        cmocka_unit_test(endless_novelty_stays_cheap_with_or_without_a_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
