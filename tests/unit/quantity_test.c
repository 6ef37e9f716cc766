#include "common/quantity.h"
#include "converters/util/memory.h"
#include "tests/unit/unit.h"

UNIT_TEST(values_are_read_as_people_type_them)
{
    static const char *const two_gigabytes[] = {"2G", "2gb", " 2 GiB ", "2048m", "2Gi", "2147483648"};
    int64_t bytes = 0;
    for (size_t i = 0; i < TP_COUNT(two_gigabytes); i++) {
        assert_true(tp_parse_bytes(two_gigabytes[i], &bytes));
        assert_int_equal(bytes, INT64_C(2) << 30);
    }
    double value = 0;
    assert_true(tp_parse_seconds("1.5M", &value) && value == 90);
    assert_true(tp_parse_seconds("250ms", &value) && value == 0.25);
    assert_true(tp_parse_percent("5 %", &value) && value == 0.05);
    assert_true(tp_parse_percent("5", &value) && value == 0.05);
}

UNIT_TEST(durations_have_words_parts_and_colons)
{
    static const char *const ninety_minutes[] = {"5400",       "1.5hr",      "1h30m",    "1H 30Min",
                                                 "90 minutes", "1:30:00",    "00:90:00", "0-01:30:00",
                                                 "1h29m60s",   " 01:30:00\r"};
    double seconds = 0;
    for (size_t i = 0; i < TP_COUNT(ninety_minutes); i++)
        assert_true(tp_parse_seconds(ninety_minutes[i], &seconds) && seconds == 5400);
    assert_true(tp_parse_seconds("2-00:00:01.5", &seconds) && seconds == 2 * 86400 + 1.5);
    assert_true(tp_parse_duration("2", 60, &seconds) && seconds == 120);
    assert_true(tp_parse_duration("2s", 60, &seconds) && seconds == 2);
    static const char *const doubtful[] = {"10:00", "1h30",    "5m1h", "1m1m", "1h-5m",
                                           "1mo",   "1:2:3:4", "1-12", "1::2", "9999w"};
    for (size_t i = 0; i < TP_COUNT(doubtful); i++)
        assert_false(tp_parse_seconds(doubtful[i], &seconds));
}

UNIT_TEST(malformed_values_are_refused)
{
    static const char *const wrong[] = {"",      " ",   "-1",    "nan", "inf", "0x10",
                                        "1e400", "1 2", "5 s s", "%",   "1,5"};
    int64_t whole;
    double real;
    for (size_t i = 0; i < TP_COUNT(wrong); i++) {
        assert_false(tp_parse_count(wrong[i], &whole));
        assert_false(tp_parse_bytes(wrong[i], &whole));
        assert_false(tp_parse_seconds(wrong[i], &real));
        assert_false(tp_parse_percent(wrong[i], &real));
    }
    assert_false(tp_parse_count("1.5", &whole));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_as_people_type_them),
        cmocka_unit_test(durations_have_words_parts_and_colons),
        cmocka_unit_test(malformed_values_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
