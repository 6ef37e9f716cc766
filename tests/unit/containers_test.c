#include "converters/util/map.h"
#include "converters/util/parallel.h"
#include "tests/unit/unit.h"

UNIT_TEST(a_map_keeps_every_key_in_order_of_insertion)
{
    struct tp_map map = {0};
    assert_null(tp_map_get_text(&map, "absent"));
    for (uintptr_t key = 1; key <= 10000; key++)
        tp_map_put(&map, &key, sizeof key)->value = (void *)(3 * key);
    for (uintptr_t key = 1; key <= 10000; key++) {
        assert_ptr_equal(tp_map_get(&map, &key, sizeof key), 3 * key);
        assert_memory_equal(map.entries.items[key - 1].key, &key, sizeof key);
        assert_false(tp_map_add(&map, &key, sizeof key));
    }
    assert_true(tp_map_add(&map, "", 0));
    assert_false(tp_map_add(&map, "", 0));
    tp_map_release(&map);
}

UNIT_TEST(an_array_grows_and_appends_zeros)
{
    TP_ARRAY(int) numbers = {0};
    for (int i = 0; i < 1000; i++)
        TP_PUSH(numbers, i);
    numbers.count--;
    assert_int_equal(*TP_APPEND(numbers), 0);
    assert_int_equal(numbers.count, 1000);
    assert_int_equal(numbers.items[998], 998);
    free(numbers.items);
}

UNIT_TEST(an_arena_gives_aligned_zeros_after_a_reset)
{
    struct tp_arena arena = {0};
    memset(tp_arena_alloc(&arena, 1 << 20), 1, 1 << 20);
    tp_arena_reset(&arena);
    assert_string_equal(tp_arena_strdup(&arena, "ab"), "ab");
    const uint64_t *word = tp_arena_alloc(&arena, sizeof *word);
    assert_int_equal((uintptr_t)word % sizeof *word, 0);
    assert_int_equal(*word, 0);
    tp_arena_release(&arena);
}

static void count_job(void *context, size_t job)
{
    ((int *)context)[job]++;
}

UNIT_TEST(each_job_runs_once)
{
    int done[500] = {0};
    tp_parallel_for(TP_COUNT(done), count_job, done);
    tp_parallel_for(0, count_job, NULL);
    for (size_t i = 0; i < TP_COUNT(done); i++)
        assert_int_equal(done[i], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_keeps_every_key_in_order_of_insertion),
        cmocka_unit_test(an_array_grows_and_appends_zeros),
        cmocka_unit_test(an_arena_gives_aligned_zeros_after_a_reset),
        cmocka_unit_test(each_job_runs_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
