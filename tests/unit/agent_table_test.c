#include "agent/core/hash_table.h"
#include "tests/unit/unit.h"

enum {
    KEYS = 300,
};

// A key's value is its own counter.
static unsigned visits[KEYS];

static uint64_t key_of(size_t index)
{
    return index % 3 ? index << 32 : index;
}

static bool keep_unless_multiple(void *value, void *divisor)
{
    ++*(unsigned *)value;
    return (size_t)((unsigned *)value - visits) % *(size_t *)divisor != 0;
}

static void count_release(void *value)
{
    ++*(unsigned *)value;
}

UNIT_TEST(a_zeroed_table_is_empty)
{
    struct tp_hash_table table = {0};
    assert_null(tp_hash_table_get(&table, 0));
    assert_null(tp_hash_table_remove(&table, 1));
    tp_hash_table_filter(&table, NULL, NULL);
    tp_hash_table_clear(&table, count_release);
    assert_int_equal(table.count, 0);
}

UNIT_TEST(replacing_a_value_does_not_grow_the_table)
{
    struct tp_hash_table table = {0};
    for (size_t i = 0; i < KEYS; i++) {
        assert_true(tp_hash_table_put(&table, i, &visits[0]));
        const void *slots = table.slots;
        assert_true(tp_hash_table_put(&table, i, &visits[1]));
        assert_ptr_equal(table.slots, slots);
        assert_ptr_equal(tp_hash_table_get(&table, i), &visits[1]);
        assert_int_equal(table.count, i + 1);
    }
    memset(visits, 0, sizeof visits);
    tp_hash_table_clear(&table, count_release);
    assert_int_equal(visits[1], KEYS);
    assert_null(tp_hash_table_get(&table, 0));
}

static void check_filter(struct tp_hash_table *table, bool *present, size_t divisor)
{
    memset(visits, 0, sizeof visits);
    tp_hash_table_filter(table, keep_unless_multiple, &divisor);
    for (size_t i = 0; i < KEYS; i++) {
        assert_int_equal(visits[i], present[i]);
        present[i] &= i % divisor != 0;
    }
}

// Small tables have the clusters that wrap around the end.
UNIT_TEST(random_changes_agree_with_an_array)
{
    unsigned seed = 1;
    for (size_t keys = 3; keys <= KEYS; keys += keys / 3) {
        struct tp_hash_table table = {0};
        bool present[KEYS] = {0};
        for (unsigned step = 0; step < 2000; step++) {
            size_t index = (size_t)rand_r(&seed) % keys;
            int action = rand_r(&seed) % 100;
            if (action < 3) {
                check_filter(&table, present, index % 5 + 1);
            } else if (action < 70) {
                assert_true(tp_hash_table_put(&table, key_of(index), &visits[index]));
                present[index] = true;
            } else {
                assert_ptr_equal(tp_hash_table_remove(&table, key_of(index)),
                                 present[index] ? &visits[index] : NULL);
                present[index] = false;
            }
            size_t count = 0;
            for (size_t i = 0; i < keys; i++) {
                assert_ptr_equal(tp_hash_table_get(&table, key_of(i)), present[i] ? &visits[i] : NULL);
                count += present[i];
            }
            assert_int_equal(table.count, count);
        }
        tp_hash_table_clear(&table, NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_zeroed_table_is_empty),
        cmocka_unit_test(replacing_a_value_does_not_grow_the_table),
        cmocka_unit_test(random_changes_agree_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
