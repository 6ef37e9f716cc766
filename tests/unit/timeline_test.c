#include "converters/collect/timeline.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    INTERVALS = 600000,
    PERIOD_NS = 16,
    SPAN_NS = INTERVALS * PERIOD_NS + 64,
};

static uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33);
}

static void add(struct tp_timeline *timeline, uint8_t *covered, uint64_t start_ns, uint64_t length_ns)
{
    memset(covered + start_ns, 1, length_ns);
    tp_timeline_add(timeline, (struct tp_stretch){.start_ns = start_ns, .end_ns = start_ns + length_ns});
}

// Two streams, whose records arrive in alternating batches, over two segments.
static struct tp_timeline two_streams(uint8_t *covered, uint64_t batch)
{
    uint64_t state = 1;
    struct tp_timeline segments[2] = {0};
    for (uint64_t first = 0; first < INTERVALS; first += batch) {
        for (int stream = 0; stream < 2; stream++) {
            struct tp_timeline *segment = &segments[first + (uint64_t)stream * batch > INTERVALS / 2];
            for (uint64_t i = first; i < first + batch; i++)
                if (i < 100000 || i >= 100050)
                    add(segment, covered, i * PERIOD_NS + next_random(&state) % 12,
                        1 + next_random(&state) % 6);
        }
    }
    tp_timeline_merge(&segments[0], &segments[1]);
    tp_timeline_release(&segments[1]);
    return segments[0];
}

static uint64_t count_covered(const uint8_t *covered)
{
    uint64_t count = 0;
    for (size_t i = 0; i < SPAN_NS; i++)
        count += covered[i];
    return count;
}

static void late_records_are_exact_in_bounded_memory(void **state)
{
    (void)state;
    uint8_t *covered = tp_alloc(SPAN_NS, 1);
    struct tp_timeline timeline = two_streams(covered, 5000);
    struct tp_activity activity = {0};
    tp_timeline_measure(&timeline, 0, &activity);
    assert_int_equal(activity.busy_ns, count_covered(covered));
    assert_int_equal(activity.uncertain_ns, 0);
    const uint8_t *first = memchr(covered, 1, SPAN_NS);
    const uint8_t *last = memrchr(covered, 1, SPAN_NS);
    assert_int_equal(activity.busy_ns + activity.idle_ns, last + 1 - first);
    assert_in_range(activity.gaps[0].duration_ns, 49 * PERIOD_NS, 52 * PERIOD_NS);
    assert_in_range(activity.gaps[0].start_ns, 99999 * PERIOD_NS, 100001 * PERIOD_NS);
    assert_true(timeline.placed.capacity < INTERVALS / 2);
    tp_timeline_release(&timeline);
    free(covered);
}

static void very_late_records_stay_within_the_stated_error(void **state)
{
    (void)state;
    uint8_t *covered = tp_alloc(SPAN_NS, 1);
    struct tp_timeline timeline = two_streams(covered, INTERVALS / 3);
    add(&timeline, covered, 1000, SPAN_NS / 3);
    struct tp_activity activity = {0};
    tp_timeline_measure(&timeline, 0, &activity);
    uint64_t exact_ns = count_covered(covered);
    assert_true(activity.uncertain_ns > 0);
    assert_true((uint64_t)llabs((long long)activity.busy_ns - (long long)exact_ns) <= activity.uncertain_ns);
    assert_in_range(activity.busy_ns, exact_ns * 9 / 10, exact_ns * 11 / 10);
    tp_timeline_release(&timeline);
    free(covered);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(late_records_are_exact_in_bounded_memory),
        cmocka_unit_test(very_late_records_stay_within_the_stated_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
