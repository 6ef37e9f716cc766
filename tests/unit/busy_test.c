#include "converters/collect/busy.h"
#include "tests/unit/unit.h"

static struct tp_periods unseen, no_work;
static struct tp_busy_inputs inputs = {.unseen = &unseen, .no_work = &no_work};

static void add(struct tp_busy_time *busy, uint64_t start_ns, uint64_t end_ns)
{
    tp_busy_add(busy, &inputs, &(struct tp_work){.start_ns = start_ns, .end_ns = end_ns});
}

UNIT_TEST(busy_time_is_the_union_of_the_work)
{
    enum {
        LENGTH = 200000
    };
    static bool is_busy[LENGTH + 100];
    struct tp_busy_time busy = {0};
    unsigned dice = 1;
    uint64_t last_ns = 0, expected_ns = 0;
    for (uint64_t start_ns = 0; start_ns < LENGTH; start_ns += (unsigned)rand_r(&dice) % 60) {
        uint64_t end_ns = start_ns + 1 + (unsigned)rand_r(&dice) % 50;
        add(&busy, start_ns, end_ns);
        memset(is_busy + start_ns, true, end_ns - start_ns);
        last_ns = TP_MAX(last_ns, end_ns);
    }
    for (size_t ns = 0; ns < last_ns; ns++)
        expected_ns += is_busy[ns];
    assert_int_equal(busy.activity.busy_ns, expected_ns);
    assert_int_equal(busy.activity.idle_ns, last_ns - expected_ns);
    assert_int_equal(busy.activity.uncertain_ns, 0);
}

UNIT_TEST(work_that_comes_too_late_errs_by_no_more_than_it_says)
{
    struct tp_busy_time busy = {0};
    for (uint64_t start_ns = 1000; start_ns < 9000; start_ns += 100)
        add(&busy, start_ns, start_ns + (start_ns < 5000 ? 90 : 10));
    add(&busy, 6000, 7000);
    add(&busy, 500, 600);
    int64_t exact_ns = 40 * 90 + 40 * 10 + 10 * 90 + 100;
    assert_in_range(llabs((int64_t)busy.activity.busy_ns - exact_ns), 1, busy.activity.uncertain_ns);
    assert_int_equal(busy.activity.busy_ns + busy.activity.idle_ns, 8910 - 500);
}

UNIT_TEST(the_longest_gaps_are_kept_and_a_pause_is_none)
{
    struct tp_busy_time busy = {0};
    tp_periods_add(&unseen, 5000, 9000);
    uint64_t start_ns = 0;
    for (uint64_t gap_ns = 10; gap_ns <= 80; start_ns += 1 + gap_ns, gap_ns += 10)
        add(&busy, start_ns, start_ns + 1);
    add(&busy, 9500, 9501);
    assert_int_equal(busy.activity.gap_count, TP_KEPT_GAPS);
    for (size_t i = 0; i < TP_KEPT_GAPS; i++)
        assert_int_equal(busy.activity.gaps[i].duration_ns, 70 - 10 * i);
    assert_int_equal(busy.activity.idle_ns, 280);
    free(unseen.list.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(busy_time_is_the_union_of_the_work),
        cmocka_unit_test(work_that_comes_too_late_errs_by_no_more_than_it_says),
        cmocka_unit_test(the_longest_gaps_are_kept_and_a_pause_is_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
