#include "converters/profile/stats.h"

#include "proto/varint.h"

enum {
    // 64 buckets to each doubling put a bucket's middle within 1/128 of all its durations.
    SUB_BUCKET_BITS = 6,
    SUB_BUCKETS = 1 << SUB_BUCKET_BITS,
    // With fewer runs, the slowest cannot be told to be an outlier.
    FEWEST_RUNS_TO_CLIP = 5,
};

static uint32_t bucket_of(uint64_t duration_ns)
{
    if (duration_ns < SUB_BUCKETS)
        return (uint32_t)duration_ns;
    int shift = 63 - __builtin_clzll(duration_ns) - SUB_BUCKET_BITS;
    return (uint32_t)(shift * SUB_BUCKETS) + (uint32_t)(duration_ns >> shift);
}

// The position of the first bucket, not before from, whose index is at least index.
static inline size_t find_bucket(const struct tp_stats *stats, size_t from, uint32_t index)
{
    size_t left = stats->bucket_count - from;
    if (!left || stats->buckets[from].index >= index)
        return from;
    // Durations are noisy, so this is written to need no branch that depends on them.
    for (size_t half; (half = left / 2); left -= half)
        from += (size_t)(stats->buckets[from + half].index < index) * half;
    return from + 1;
}

// Returns the bucket's position, which is not before from.
static inline size_t add_to_bucket(struct tp_stats *stats, size_t from, uint32_t index, uint64_t count)
{
    size_t low = find_bucket(stats, from, index);
    if (low == stats->bucket_count || stats->buckets[low].index != index) {
        if (stats->bucket_count == stats->bucket_capacity) {
            size_t capacity = stats->bucket_capacity;
            stats->buckets = tp_grow(stats->buckets, &capacity, capacity + 1, sizeof *stats->buckets);
            stats->bucket_capacity = (uint32_t)capacity;
        }
        memmove(stats->buckets + low + 1, stats->buckets + low,
                (stats->bucket_count++ - low) * sizeof *stats->buckets);
        stats->buckets[low] = (struct tp_bucket){.index = index};
    }
    stats->buckets[low].count += count;
    return low;
}

static void widen(struct tp_stats *stats, uint64_t min_ns, uint64_t max_ns)
{
    if (!stats->count || min_ns < stats->min_ns)
        stats->min_ns = min_ns;
    if (max_ns > stats->max_ns)
        stats->max_ns = max_ns;
}

void tp_stats_release(struct tp_stats *stats)
{
    free(stats->buckets);
    *stats = (struct tp_stats){0};
}

void tp_stats_add(struct tp_stats *stats, uint64_t duration_ns)
{
    widen(stats, duration_ns, duration_ns);
    stats->count++;
    stats->total_ns += duration_ns;
    // Most durations lie in one unbroken stretch of buckets, in which the last search tells where each is.
    uint32_t index = bucket_of(duration_ns), guess = index - stats->last_skipped;
    if (guess < stats->bucket_count && stats->buckets[guess].index == index)
        stats->buckets[guess].count++;
    else
        stats->last_skipped = index - (uint32_t)add_to_bucket(stats, 0, index, 1);
}

void tp_stats_add_times(struct tp_stats *stats, uint64_t duration_ns, uint32_t times)
{
    struct tp_bucket bucket = {bucket_of(duration_ns), times};
    tp_stats_merge(stats, &(struct tp_stats){times, times * duration_ns, duration_ns, duration_ns, &bucket,
                                             .bucket_count = 1});
}

void tp_stats_merge(struct tp_stats *stats, const struct tp_stats *other)
{
    if (!other->count)
        return;
    widen(stats, other->min_ns, other->max_ns);
    stats->count += other->count;
    stats->total_ns += other->total_ns;
    for (size_t i = 0, from = 0; i < other->bucket_count; i++)
        from = add_to_bucket(stats, from, other->buckets[i].index, other->buckets[i].count) + 1;
}

uint64_t tp_stats_bucket_ns(const struct tp_stats *stats, size_t position)
{
    uint64_t middle = stats->buckets[position].index;
    if (middle / SUB_BUCKETS > 1) {
        uint64_t shift = middle / SUB_BUCKETS - 1;
        middle = ((middle - shift * SUB_BUCKETS) << shift) + (UINT64_C(1) << (shift - 1));
    }
    return TP_MAX(stats->min_ns, TP_MIN(middle, stats->max_ns));
}

// The position of the bucket that holds the rank-th shortest run, from 1.
static size_t position_of_rank(const struct tp_stats *stats, uint64_t rank)
{
    size_t position = 0;
    for (uint64_t seen = stats->buckets[0].count; seen < rank && position + 1 < stats->bucket_count;)
        seen += stats->buckets[++position].count;
    return position;
}

uint64_t tp_stats_quantile(const struct tp_stats *stats, double fraction)
{
    uint64_t rank = (uint64_t)ceil(fraction * (double)stats->count);
    if (rank >= stats->count)
        return stats->max_ns;
    return rank <= 1 ? stats->min_ns : tp_stats_bucket_ns(stats, position_of_rank(stats, rank));
}

void tp_stats_typical(const struct tp_stats *stats, double *mean_ns, double *variance)
{
    *mean_ns = *variance = 0;
    if (!stats->count)
        return;
    uint64_t clipped = stats->count < FEWEST_RUNS_TO_CLIP ? 0 : (stats->count + 99) / 100;
    size_t limit = position_of_rank(stats, stats->count - clipped);
    double count = (double)stats->count;
    double sum = 0;
    double squares = 0;
    double excess = 0;
    for (size_t i = 0; i < stats->bucket_count; i++) {
        double runs = (double)stats->buckets[i].count;
        double duration = (double)tp_stats_bucket_ns(stats, i < limit ? i : limit);
        sum += runs * duration;
        squares += runs * duration * duration;
        excess += runs * ((double)tp_stats_bucket_ns(stats, i) - duration);
    }
    // The exact total is the better start, unless the outliers dwarf it and their buckets' width would show.
    *mean_ns = (excess < sum ? (double)stats->total_ns - excess : sum) / count;
    *variance = fmax(0, squares / count - (sum / count) * (sum / count));
}

void tp_stats_pack(const struct tp_stats *stats, struct tp_buffer *out)
{
    uint8_t *start =
        (uint8_t *)tp_buffer_room(out, (4 + 2 * (size_t)stats->bucket_count) * TP_MAX_VARINT_BYTES);
    uint8_t *to = tp_varint_put(start, stats->count);
    if (stats->count) {
        to = tp_varint_put(to, stats->total_ns);
        to = tp_varint_put(tp_varint_put(to, stats->min_ns), stats->max_ns - stats->min_ns);
    }
    for (size_t i = 0; stats->count > 2 && i < stats->bucket_count; i++) {
        uint64_t empty = i ? (uint64_t)(stats->buckets[i].index - stats->buckets[i - 1].index - 1) : 0;
        if (empty)
            to = tp_varint_put(tp_varint_put(to, 0), empty);
        to = tp_varint_put(to, stats->buckets[i].count);
    }
    out->size += (size_t)(to - start);
}

static bool unpack_buckets(struct tp_stats *stats, const uint8_t **from, const uint8_t *end)
{
    uint32_t index = bucket_of(stats->min_ns);
    uint32_t last = bucket_of(stats->max_ns);
    if (stats->count <= 2) {
        add_to_bucket(stats, 0, index, 1);
        if (stats->count == 2)
            add_to_bucket(stats, 0, last, 1);
        return stats->count == 2 || stats->min_ns == stats->max_ns;
    }
    uint64_t left = stats->count;
    while (index <= last) {
        uint64_t value = 0;
        if (!tp_varint_get(from, end, &value) || value > left)
            return false;
        if (value) {
            add_to_bucket(stats, stats->bucket_count, index++, value);
            left -= value;
        } else if (stats->bucket_count && tp_varint_get(from, end, &value) && value <= last - index) {
            index += (uint32_t)value;
        } else {
            return false;
        }
    }
    return left == 0;
}

bool tp_stats_unpack(struct tp_stats *stats, const uint8_t **from, const uint8_t *end)
{
    *stats = (struct tp_stats){.buckets = stats->buckets, .bucket_capacity = stats->bucket_capacity};
    if (!tp_varint_get(from, end, &stats->count) || stats->count > TP_MAX_RUNS)
        return false;
    uint64_t spread = 0;
    return !stats->count || (tp_varint_get(from, end, &stats->total_ns) &&
                             tp_varint_get(from, end, &stats->min_ns) && tp_varint_get(from, end, &spread) &&
                             !__builtin_add_overflow(stats->min_ns, spread, &stats->max_ns) &&
                             unpack_buckets(stats, from, end));
}
