// A process's steps and ledgers by GPU, read from its rows. One thread at a time.
#pragma once

#include "converters/profile/summary.h"

enum {
    TP_KEPT_SLOW_STEPS = 5,
    TP_KEPT_EXCESSES = 2,
};

struct tp_gpu_ledger {
    uint32_t device;
    // The timed steps, their mean and the longest.
    uint64_t timed;
    double mean_ns;
    uint64_t longest_ns;
    // The rest are sums over this many steps, or if it is 0 over the whole run.
    uint64_t accounted;
    uint64_t runs;
    uint64_t ns[TP_ENTRIES];
    uint64_t hidden_ns;
};

struct tp_gpu_ledgers {
    struct tp_gpu_ledger items[TP_MAX_SUMMARY_DEVICES + 1];
    size_t count;
};

// That of one step on one GPU.
struct tp_step_ledger {
    uint64_t number;
    uint64_t start_ns;
    uint64_t runs;
    // Set where it is read from rows.
    const char *kind;
    uint64_t ns[TP_ENTRIES];
};

struct tp_slow_steps {
    // The slowest first.
    struct tp_step_ledger items[TP_KEPT_SLOW_STEPS];
    size_t count;
};

uint64_t tp_entries_sum(const uint64_t ns[TP_ENTRIES]);

// NAN for the agent's own cost where it is 0, which means that it was not recorded.
static inline double tp_known_entry_ns(const double ns[TP_ENTRIES], size_t entry)
{
    return entry != TP_ENTRY_OWN || ns[entry] > 0 ? ns[entry] : NAN;
}

// Its groups have the cause that stands for their entry.
tp_grouping tp_by_entry;

// With steps, only for the GPUs that ran something in them. kind is as tp_is_of_kind takes it.
struct tp_gpu_ledgers tp_process_ledgers(const struct tp_process_summary *process, const char *kind);
// These two are of the main loop. The first has the most compute in steps, and is all zero without them.
struct tp_gpu_ledger tp_busiest_ledger(const struct tp_process_summary *process);
struct tp_slow_steps tp_slow_steps(const struct tp_process_summary *process, uint32_t device);
// The largest first, for the caller to release.
struct tp_table tp_step_excesses(const struct tp_process_summary *process, uint32_t device, uint64_t step);

// These fill TP_STEP_ROWS and the row of compute in TP_LEDGER_ROWS, and TP_SLOW_STEP_ROWS. key has the
// device and the kind.
void tp_add_gpu_ledger(struct tp_table tables[TP_BREAKDOWNS], struct tp_key key,
                       const struct tp_gpu_ledger *ledger, const struct tp_stats *durations);
void tp_add_slow_step(struct tp_table tables[TP_BREAKDOWNS], struct tp_key key,
                      const struct tp_step_ledger *step);
