#include "converters/profile/load.h"

enum {
    LARGEST_EXACT = 8,
};

#define LARGEST_CLASS (UINT64_C(1) << 62)

static uint64_t class_of(uint64_t size, int bits_in_a_doubling)
{
    if (size <= LARGEST_EXACT)
        return size;
    size = TP_MIN(size, LARGEST_CLASS) - 1;
    uint64_t width = UINT64_C(1) << (63 - __builtin_clzll(size) - bits_in_a_doubling);
    return (size | (width - 1)) + 1;
}

uint64_t tp_size_class(uint64_t size)
{
    return class_of(size, 2);
}

uint64_t tp_coarse_size_class(uint64_t size)
{
    return class_of(size, 0);
}

struct tp_key tp_leading_size(const struct tp_key *key)
{
    if (key->tokens)
        return (struct tp_key){.tokens = tp_coarse_size_class(key->tokens)};
    if (key->samples)
        return (struct tp_key){.samples = tp_coarse_size_class(key->samples)};
    if (key->requests)
        return (struct tp_key){.requests = tp_coarse_size_class(key->requests)};
    return tp_key_by(key, key->graph ? TP_BY(graph) : TP_BY(blocks));
}

struct tp_step_spread tp_step_spread_of(const struct tp_stats *steps)
{
    struct tp_step_spread spread = {.limit_ns = TP_LONG_FACTOR * (double)tp_stats_quantile(steps, 0.5)};
    double sum_ns = 0, count = fmax((double)steps->count, 1);
    for (size_t i = 0; i < steps->bucket_count; i++) {
        double ns = (double)tp_stats_bucket_ns(steps, i), times = (double)steps->buckets[i].count;
        double usual_ns = fmin(ns, spread.limit_ns);
        sum_ns += times * usual_ns;
        spread.squares += times * usual_ns * usual_ns;
        spread.excess_ns += times * (ns - usual_ns);
        spread.excess_squares += times * (ns - usual_ns) * (ns - usual_ns);
    }
    spread.squares = fmax(spread.squares - sum_ns * sum_ns / count, 0);
    // The total is exact, and the buckets are not.
    spread.usual_ns = fmax((double)steps->total_ns - spread.excess_ns, 0) / count;
    return spread;
}

static uint64_t any_size(uint64_t size)
{
    return size ? LARGEST_CLASS : 0;
}

static struct tp_key reclassed(struct tp_key key, uint64_t (*class)(uint64_t))
{
    key.requests = class(key.requests);
    key.samples = class(key.samples);
    key.tokens = class(key.tokens);
    key.blocks = class(key.blocks);
    key.next_blocks = class(key.next_blocks);
    key.graph = key.graph ? TP_SEVERAL_GRAPHS : 0;
    key.detail = NULL;
    return key;
}

static struct tp_key by_doubling(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return reclassed(row->key, tp_coarse_size_class);
}

static struct tp_key of_any_size(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return reclassed(row->key, any_size);
}

void tp_trim_loads(struct tp_table *loads, size_t kept)
{
    tp_table_sort(loads);
    tp_table_trim(loads, kept, NULL, by_doubling);
    tp_table_sort(loads);
    tp_table_trim(loads, 2 * kept, NULL, of_any_size);
}
