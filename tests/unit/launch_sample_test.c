#include "converters/formats/tritonparse/sample.h"
#include "tests/unit/unit.h"

static void check_sample(uint64_t launches, size_t quota, uint64_t distinct)
{
    struct tp_sample sample = {0};
    uint64_t slowest = launches / 3;
    for (uint64_t i = 0; i < launches; i++)
        tp_sample_offer(&sample, quota, i == slowest ? 1000 : i % 7, i % distinct, i / 2 % distinct);
    assert_true(sample.by_stack.entries.count <= quota && sample.by_arguments.entries.count <= quota);
    tp_sample_choose(&sample, quota);
    size_t kept = 0;
    for (uint64_t i = 0; i < launches; i++) {
        bool keeps = tp_sample_keeps_next(&sample);
        assert_true(keeps || i != slowest || !quota);
        kept += keeps;
    }
    assert_int_equal(kept, TP_MIN(launches, quota));
    tp_sample_free(&sample);
}

UNIT_TEST(a_sample_fills_its_quota_and_holds_the_slowest)
{
    for (uint64_t launches = 0; launches < 70; launches++) {
        for (size_t quota = 0; quota < 40; quota++) {
            check_sample(launches, quota, 1);
            check_sample(launches, quota, 5);
            check_sample(launches, quota, 1000);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_sample_fills_its_quota_and_holds_the_slowest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
