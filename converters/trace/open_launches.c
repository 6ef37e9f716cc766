#include "converters/trace/open_launches.h"

#include "common/clock.h"

enum {
    FIRST_BUCKET_BITS = 10,
};

void tp_open_launches_grow(struct tp_open_launches *table)
{
    struct tp_open_launch **old = table->buckets;
    size_t old_count = table->bucket_count;
    table->bucket_bits = old ? table->bucket_bits + 1 : FIRST_BUCKET_BITS;
    table->bucket_count = (size_t)1 << table->bucket_bits;
    table->buckets = tp_alloc(table->bucket_count, sizeof(struct tp_open_launch *));
    table->multiplier = (uint64_t)tp_monotonic_ns() * UINT64_C(0x9e3779b97f4a7c15) | 1;
    for (size_t i = 0; old && i < old_count; i++) {
        for (struct tp_open_launch *open = old[i], *next; open; open = next) {
            next = open->next;
            open->next = NULL;
            *tp_open_launches_find(table, open->launch.correlation) = open;
        }
    }
    free(old);
}

static int by_correlation(const void *left, const void *right)
{
    const struct tp_open_launch *const *a = left;
    const struct tp_open_launch *const *b = right;
    return TP_COMPARE((*a)->launch.correlation, (*b)->launch.correlation);
}

struct tp_open_launch **tp_open_launches_sorted(const struct tp_open_launches *table)
{
    struct tp_open_launch **sorted = tp_alloc(table->count, sizeof(struct tp_open_launch *));
    size_t count = 0;
    for (size_t i = 0; i < table->bucket_count; i++)
        for (struct tp_open_launch *open = table->buckets[i]; open; open = open->next)
            sorted[count++] = open;
    qsort(sorted, count, sizeof(struct tp_open_launch *), by_correlation);
    return sorted;
}
