#include "agent/writer/awaited_launches.h"
#include "tests/unit/unit.h"

enum {
    IDS = 400,
};

static unsigned visits[IDS];

// Twenty ids share each place of the ring, and some lie on either side of the wrap at 32 bits.
static uint64_t correlation_of(size_t index)
{
    return (UINT64_C(1) << 32) - 10 + index % 20 + (index / 20 << 24);
}

static bool keep_unless_multiple(struct tp_awaited_launch *launch, void *divisor)
{
    visits[launch->time_ns]++;
    return launch->time_ns % *(size_t *)divisor != 0;
}

static void check_filter(bool *present, size_t divisor)
{
    memset(visits, 0, sizeof visits);
    tp_awaited_launches_filter(keep_unless_multiple, &divisor);
    for (size_t i = 0; i < IDS; i++) {
        assert_int_equal(visits[i], present[i]);
        present[i] &= i % divisor != 0;
    }
}

UNIT_TEST(random_changes_agree_with_an_array)
{
    unsigned seed = 1;
    bool present[IDS] = {0};
    for (unsigned step = 0; step < 5000; step++) {
        size_t index = (size_t)rand_r(&seed) % IDS;
        if (rand_r(&seed) % 100 == 0) {
            check_filter(present, index % 5 + 1);
        } else if (present[index]) {
            tp_awaited_launch_remove(tp_awaited_launch((uint32_t)correlation_of(index)));
            present[index] = false;
        } else {
            struct tp_awaited_launch launch = {.correlation = correlation_of(index), .time_ns = index};
            assert_true(tp_awaited_launch_add(&launch));
            present[index] = true;
        }
        size_t count = 0;
        for (size_t i = 0; i < IDS; i++) {
            const struct tp_awaited_launch *launch = tp_awaited_launch((uint32_t)correlation_of(i));
            assert_int_equal(launch ? launch->time_ns : IDS, present[i] ? i : IDS);
            count += present[i];
        }
        assert_int_equal(tp_awaited_launch_count(), count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_changes_agree_with_an_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
