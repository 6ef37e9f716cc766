#include "converters/profile/stats.h"
#include "converters/util/memory.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_quantile_is_within_a_128th_at_every_size(void **state)
{
    (void)state;
    for (uint64_t duration = 1; duration < UINT64_MAX / 4; duration += duration / 97 + 1) {
        struct tp_stats stats = {0};
        tp_stats_add(&stats, 0);
        tp_stats_add(&stats, duration);
        tp_stats_add(&stats, 2 * duration);
        assert_in_range(tp_stats_quantile(&stats, 0.5), duration - duration / 128, duration + duration / 128);
        tp_stats_release(&stats);
    }
}

static void packing_keeps_everything_and_a_cut_is_refused(void **state)
{
    (void)state;
    struct tp_stats stats = {0};
    struct tp_stats read = {0};
    for (uint64_t run = 0; run < 40; run++) {
        tp_stats_add(&stats, 3000 + run * run * 7919 % 5000);
        TP_SCOPED(tp_buffer) packed = {0};
        tp_stats_pack(&stats, &packed);
        const uint8_t *bytes = (uint8_t *)packed.data, *end = bytes + packed.size, *next = bytes;
        assert_true(tp_stats_unpack(&read, &next, end));
        assert_ptr_equal(next, end);
        assert_memory_equal(&read, &stats, offsetof(struct tp_stats, buckets));
        assert_int_equal(read.bucket_count, stats.bucket_count);
        assert_memory_equal(read.buckets, stats.buckets, stats.bucket_count * sizeof *stats.buckets);
        for (const uint8_t *cut = bytes; cut < end; cut++) {
            next = bytes;
            assert_false(tp_stats_unpack(&read, &next, cut));
        }
    }
    tp_stats_release(&stats);
    tp_stats_release(&read);
}

static void the_typical_mean_drops_a_stall_but_keeps_a_slow_tail(void **state)
{
    (void)state;
    struct tp_stats stats = {0};
    for (int run = 0; run < 99; run++)
        tp_stats_add(&stats, run < 90 ? 10000 : 20000);
    tp_stats_add(&stats, 500000000);
    double mean_ns = 0;
    double variance = 0;
    tp_stats_typical(&stats, &mean_ns, &variance);
    assert_in_range((uint64_t)mean_ns, 10900, 11100);
    tp_stats_release(&stats);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quantile_is_within_a_128th_at_every_size),
        cmocka_unit_test(packing_keeps_everything_and_a_cut_is_refused),
        cmocka_unit_test(the_typical_mean_drops_a_stall_but_keeps_a_slow_tail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
