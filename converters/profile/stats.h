// The durations of a set of kernel runs: exact count, total and extremes, and quantiles within 0.8%.
// A zeroed tp_stats is empty. Adding gives the same result in any order.
#pragma once

#include "converters/util/base.h"

// More would not fit in a bucket, and cannot be unpacked.
#define TP_MAX_RUNS ((UINT64_C(1) << 52) - 1)

struct tp_bucket {
    uint64_t index : 12;
    uint64_t count : 52;
};

struct tp_stats {
    uint64_t count;
    uint64_t total_ns;
    uint64_t min_ns;
    uint64_t max_ns;
    // Those that hold a run, by rising duration.
    struct tp_bucket *buckets;
    uint32_t bucket_count;
    uint32_t bucket_capacity;
    // How many empty buckets lay below the one that was last searched for.
    uint32_t last_skipped;
};

void tp_stats_release(struct tp_stats *stats);
void tp_stats_add(struct tp_stats *stats, uint64_t duration_ns);
// As that many observed runs of one duration.
void tp_stats_add_times(struct tp_stats *stats, uint64_t duration_ns, uint32_t times);
void tp_stats_merge(struct tp_stats *stats, const struct tp_stats *other);

// By nearest rank, for a fraction from 0 to 1. 0 without runs.
uint64_t tp_stats_quantile(const struct tp_stats *stats, double fraction);
// The duration that stands for the runs of stats->buckets[position].
uint64_t tp_stats_bucket_ns(const struct tp_stats *stats, size_t position);
// The mean and the variance of one run, with the slowest hundredth of the runs clipped to the next slowest.
void tp_stats_typical(const struct tp_stats *stats, double *mean_ns, double *variance);

static inline double tp_stats_mean(const struct tp_stats *stats)
{
    return stats->count ? (double)stats->total_ns / (double)stats->count : 0;
}

// The encoding that proto/summary.proto gives for durations.
void tp_stats_pack(const struct tp_stats *stats, struct tp_buffer *out);
// Replaces the contents of stats, and advances *from. False if the bytes are not valid. What it accepts can
// be merged and packed again: the first and the last bucket are those of the extremes.
bool tp_stats_unpack(struct tp_stats *stats, const uint8_t **from, const uint8_t *end);
