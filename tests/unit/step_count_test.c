// Which marks count as steps, where several kinds come.
#include "agent/core/pieces.h"
#include "common/step_count.h"
#include "tests/unit/unit.h"

#define KIND(name) TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_##name
#define MARKER(name) TPAGENT__STEP_MARKER__STEP_MARKER_##name

struct program {
    struct tp_step_counter counter;
    struct tp_pieces pieces;
    uint32_t pieces_in_step;
    uint64_t now_ns;
};

static bool mark(struct program *program, uint64_t after_ms, Tpagent__StepMarkKind kind, uint64_t key)
{
    program->now_ns += after_ms * TP_MILLISECOND;
    return tp_step_counter_see(&program->counter, kind, key, program->now_ns);
}

static void replay(struct program *program, uint64_t graph, unsigned times)
{
    while (times--) {
        mark(program, 1, KIND(REPLAY), graph);
        program->pieces_in_step = tp_pieces_see(&program->pieces, graph, program->counter.steps.count);
    }
}

UNIT_TEST(a_batch_is_one_step_however_slow_and_waiting_is_no_part_of_it)
{
    struct program program = {0};
    for (unsigned batch = 0; batch < 10; batch++) {
        assert_true(mark(&program, 5000, KIND(BATCH), MARKER(VLLM)));
        for (unsigned piece = 0; piece < 4; piece++)
            assert_false(mark(&program, batch == 3 ? 1000 : 1, KIND(REPLAY), 7));
        assert_false(mark(&program, 1, KIND(NO_WORK), MARKER(VLLM)));
    }
    struct tp_step_count steps = program.counter.steps;
    assert_int_equal(steps.count, 10);
    assert_int_equal(steps.period_ns, 5 * TP_MILLISECOND);
    assert_int_equal(steps.no_work_ns, 9 * 5 * TP_SECOND);
    // Another loop in the same process takes over from a server without work.
    assert_true(mark(&program, 5000, KIND(OPTIMIZER), 1));
    assert_false(program.counter.steps.has_no_work);
}

UNIT_TEST(the_users_marks_go_before_all_others_within_them)
{
    const struct {
        Tpagent__StepMarkKind inner_kind;
        uint64_t inner_key, outer_key;
    } cases[] = {{KIND(BATCH), MARKER(VLLM), MARKER(BLOCK)},
                 {KIND(OPTIMIZER), 1, MARKER(BLOCK)},
                 {KIND(CALL), MARKER(BLOCK), MARKER(FUNCTION)}};
    for (size_t i = 0; i < TP_COUNT(cases); i++) {
        struct program program = {0};
        for (unsigned step = 0; step < 10; step++) {
            for (unsigned inner = 0; inner < 100; inner++)
                assert_true(!mark(&program, 20, cases[i].inner_kind, cases[i].inner_key) || step < 2);
            assert_true(mark(&program, 0, KIND(CALL), cases[i].outer_key));
        }
        assert_int_equal(program.counter.steps.period_ns, 2 * TP_SECOND);
    }
}

UNIT_TEST(a_graph_for_all_layers_is_a_piece_until_the_loop_changes)
{
    struct program program = {0};
    for (unsigned step = 0; step < 5; step++) {
        replay(&program, 1, 1);
        replay(&program, 2, 32);
        replay(&program, 3, 1);
    }
    assert_int_equal(program.pieces_in_step, 32);
    replay(&program, 2, 100);
    assert_int_equal(program.pieces_in_step, 1);
}

UNIT_TEST(graphs_in_turn_and_decoded_tokens_are_no_pieces)
{
    struct program in_turn = {0}, uneven = {0}, lengthy = {0};
    for (unsigned step = 0; step < 20; step++) {
        for (unsigned graph = 1; graph <= 30; graph++)
            replay(&in_turn, graph, 1);
        replay(&uneven, 1, 1);
        replay(&uneven, 2, 20 + step);
        replay(&lengthy, 1, 1);
        replay(&lengthy, 2, 1000);
    }
    replay(&lengthy, 1, 1);
    assert_int_equal(in_turn.counter.steps.count, 20);
    assert_true(in_turn.pieces_in_step == 1 && uneven.pieces_in_step == 1 && lengthy.pieces_in_step == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_is_one_step_however_slow_and_waiting_is_no_part_of_it),
        cmocka_unit_test(the_users_marks_go_before_all_others_within_them),
        cmocka_unit_test(a_graph_for_all_layers_is_a_piece_until_the_loop_changes),
        cmocka_unit_test(graphs_in_turn_and_decoded_tokens_are_no_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
