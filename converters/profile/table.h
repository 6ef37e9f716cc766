// The one table that holds time by key, as a pprof profile does. Collecting fills tables, summaries store
// them, and every view, finding and diff groups, scales or subtracts them.
//
// A row has a key (key.h), sums that add up over any grouping, and the spread of the durations behind them.
// Rows keep the order in which they were first used, until they are sorted. One thread at a time.
#pragma once

#include "converters/profile/key.h"
#include "converters/profile/stats.h"

// Work whose rate is known, in FLOPs or bytes, and the time that it took.
struct tp_effort {
    double amount;
    double ns;
    // What it would take at the published peak. NAN if some of it has no such peak.
    double at_peak_ns;
};

// All are doubles, and add up over rows. Summaries store the first by their positions, so new ones go just
// before those that queries derive.
struct tp_measures {
    // Kernel runs, gaps, copies or calls, and their time. For what was recorded in windows, both are
    // estimates of the whole.
    double count;
    double ns;
    // In how many steps the row occurred.
    double steps;
    // An operator's call and its work count in the row of its first kernel, so sum over kernels before
    // dividing. Work is derived from the inputs, and 0 where they do not tell.
    double calls;
    double bytes;
    double flops;
    // The part of flops that a causal mask lets a kernel skip.
    double masked_flops;
    // The part of ns during which other work ran too. For a ledger's compute, that is communication.
    double hidden_ns;
    // Of an estimated time, and with that of all kernels. The second is NAN if it is unknown.
    double variance;
    double covariance;
    // Of steps: what marks say that they were given, the tokens that were computed for those which say so,
    // how many of these were padding, and the part of ns that was compute.
    double requests;
    double samples;
    double tokens;
    double padded_tokens;
    double padding;
    double compute_ns;
    // The host's time that the GPU had to wait for, in brief pauses and in long ones (collect/pauses.h).
    double brief_host_ns;
    double long_host_ns;
    // Of steps: the part of ns that recording caused.
    double own_ns;
    // Of slow steps, whose ns is what they took beyond it: the usual time for their kind and size.
    double usual_ns;

    // Queries derive the rest. The FLOPs of all products, less what a causal mask saves; those of the
    // products that arithmetic limits; and the bytes of all calls that memory limits.
    struct tp_effort products;
    struct tp_effort arithmetic;
    struct tp_effort memory;
    // Of the calls that were faster than memory, with more data than the L2 cache holds.
    double unexplained_ns;
    double phase_ns[TP_MODEL_PHASES];
};

enum {
    TP_MEASURES = sizeof(struct tp_measures) / sizeof(double),
    TP_STORED_MEASURES = offsetof(struct tp_measures, products) / sizeof(double),
};

// Far beyond any real figure. Summaries hold none that is larger.
#define TP_LARGEST_MEASURE 0x1p128

// For code that treats all measures alike.
union tp_measure_values {
    struct tp_measures named;
    double values[TP_MEASURES];
};

struct tp_row {
    struct tp_key key;
    // The durations that were observed, where single ones are kept. Scaling leaves them as they are.
    struct tp_stats stats;
    struct tp_measures sum;
};

// Empty when zeroed. A row's address holds until the next is added.
struct tp_table {
    TP_ARRAY(struct tp_row) rows;
    // How many steps the sums are over. With 0 they are over the whole run.
    double steps;
    // Finds the first `indexed` rows. Each slot holds a position plus 1, or 0.
    uint32_t *slots;
    size_t slot_count;
    size_t indexed;
};

void tp_measures_add(struct tp_measures *sum, const struct tp_measures *more, double scale);

// The nearest whole number to a measure that is not negative. Saturates, as a file may hold any.
static inline uint64_t tp_whole(double measure)
{
    return measure < 0x1p63 ? (uint64_t)llround(measure) : INT64_MAX;
}

// The sums of a row whose durations each stand for themselves.
static inline struct tp_measures tp_observed_measures(const struct tp_stats *stats)
{
    return (struct tp_measures){.count = (double)stats->count, .ns = (double)stats->total_ns};
}

// One observed duration, which stands for `weight` like it.
static inline void tp_row_observe(struct tp_row *row, uint64_t ns, double weight)
{
    tp_stats_add(&row->stats, ns);
    row->sum.count += weight;
    row->sum.ns += weight * (double)ns;
}

// NULL if there is no such row.
struct tp_row *tp_table_find(struct tp_table *table, const struct tp_key *key);
// Both add an empty row if there is none.
size_t tp_table_position(struct tp_table *table, const struct tp_key *key);
struct tp_row *tp_table_row(struct tp_table *table, const struct tp_key *key);
void tp_table_release(struct tp_table *table);

// Adds the figures of a row, which is not the table's own, to the row for key. Returns that.
struct tp_row *tp_table_add(struct tp_table *table, const struct tp_key *key, const struct tp_row *row);
// Adds the rows and the steps of another table.
void tp_table_merge(struct tp_table *table, const struct tp_table *other);
// Takes another table's sums away. Spreads go, since a difference has none, and so do rows that come to 0.
void tp_table_subtract(struct tp_table *table, const struct tp_table *other);
void tp_table_scale(struct tp_table *table, double scale);
// Makes the sums those of one step, unless they are the whole run's.
void tp_table_per_step(struct tp_table *table);
struct tp_measures tp_table_total(const struct tp_table *table);
// The count and time of its observed durations.
struct tp_measures tp_table_observed(const struct tp_table *table);

// Replaces the keys' pointers with those of other names.
void tp_table_rename(struct tp_table *table, struct tp_names *names);

// The key of a row's group. New pointers come from names.
typedef struct tp_key tp_grouping(struct tp_names *names, const struct tp_row *row);

// These two give a new table, for the caller to release. dimensions is a set of TP_BY.
struct tp_table tp_table_by(const struct tp_table *table, uint64_t dimensions);
struct tp_table tp_table_group(const struct tp_table *table, struct tp_names *names, tp_grouping *key_of);
// In place.
void tp_table_regroup(struct tp_table *table, struct tp_names *names, tp_grouping *key_of);

// Gives the rows after the first `kept` a coarser key, so that the table shrinks and its total stays.
void tp_table_trim(struct tp_table *table, size_t kept, struct tp_names *names, tp_grouping *coarser);
// Drops those rows.
void tp_table_truncate(struct tp_table *table, size_t kept);

// By falling sum.ns, and in their former order among equals.
void tp_table_sort(struct tp_table *table);
// By falling observed time, and by their keys' contents among equals.
void tp_table_sort_observed(struct tp_table *table);

// For assertions: whether the two differ by no more than rounding does in sums of that size.
bool tp_adds_up(double parts, double whole, double size);
