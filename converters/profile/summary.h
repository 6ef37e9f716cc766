// A summary in memory: a set of processes, each with figures of its own. proto/summary.proto describes the
// fields. It owns its processes, and borrows its tp_names, which many summaries may share. One thread at a
// time.
#pragma once

#include "converters/profile/ledger.h"
#include "converters/profile/operators.h"
#include "converters/profile/stats.h"
#include "proto/summary.pb-c.h"

enum {
    TP_PHASES = 3,
    TP_TRANSFER_KINDS = 6,
    TP_KEPT_GAPS = 5,
    TP_KEPT_LAUNCHES = 8,
    // Higher device numbers, which only a malformed trace has, count as one.
    TP_MAX_SUMMARY_DEVICES = 64,
};

enum tp_table {
    TP_TABLE_KERNELS,
    TP_TABLE_RANGES,
    TP_TABLE_GRAPHS,
    TP_TABLE_REPLAYS,
    TP_TABLE_SPANS,
    TP_TABLES,
};

// Stands for the names, stacks or ranges that found no room in a table.
#define TP_OVERFLOW_NAME "(other)"

struct tp_row {
    // Interned, because the ranks of a job have the same keys.
    const struct tp_key *key;
    // Where its figures begin in tp_rows.figures.
    uint32_t offset;
    Tpagent__Phase phase;
};

struct tp_rows {
    struct tp_row *items;
    size_t count;
    uint8_t *figures;
    size_t figures_size;
};

struct tp_gap {
    int64_t start_ns;
    uint64_t duration_ns;
    const char *kernel;
    const struct tp_call *stack;
};

struct tp_transfer_totals {
    uint64_t count;
    uint64_t bytes;
    uint64_t total_ns;
};

struct tp_activity {
    uint64_t runs;
    uint64_t kernel_ns;
    uint64_t communication_ns;
    uint64_t busy_ns;
    uint64_t idle_ns;
    uint64_t uncertain_ns;
    struct tp_gap gaps[TP_KEPT_GAPS];
    size_t gap_count;
    struct tp_transfer_totals transfers[TP_TRANSFER_KINDS];
};

struct tp_device_summary {
    uint32_t index;
    struct tp_activity all;
    struct tp_activity steady;
};

struct tp_estimate_error {
    const char *kernel;
    uint64_t error_ns;
    // With the estimated time of all kernels. NAN if it is unknown.
    double covariance;
};

struct tp_kept_launch {
    const char *kernel;
    const struct tp_call *stack;
    uint64_t time_ns;
    bool finished;
};

struct tp_process_summary {
    // Never NULL.
    Tpagent__Header *header;
    Tpagent__Totals *totals;
    // Set by tp_summary_settle: the header's, else the id of the first of the processes whose lifetimes
    // overlap.
    const char *run;
    bool ended;
    int32_t exit_status;
    uint64_t wall_ns;
    uint32_t first_segment;
    uint32_t last_segment;
    uint32_t segments;
    // From names. Empty for the whole process.
    const char *selection;
    uint64_t untimed;
    uint64_t missing;
    uint64_t unfinished;
    struct tp_rows tables[TP_TABLES];
    struct tp_process_steps steps;
    struct tp_operators operators;
    // May be NULL.
    Tpagent__JobPart *job;
    struct tp_device_summary *devices;
    size_t device_count;
    struct tp_estimate_error *errors;
    size_t error_count;
    struct tp_kept_launch last_launches[TP_KEPT_LAUNCHES];
    size_t last_launch_count;
};

struct tp_failure {
    const char *reason;
    uint64_t wall_ns;
    const struct tp_facts *labels;
};

struct tp_summary {
    struct tp_names *names;
    // After tp_summary_settle: by id, each process once.
    struct tp_process_summary **processes;
    size_t process_count;
    size_t process_capacity;
    struct tp_failure *failures;
    size_t failure_count;
    size_t failure_capacity;
};

// Start from (struct tp_summary){.names = names}.
void tp_summary_release(struct tp_summary *summary);
// Takes the process.
void tp_summary_add_process(struct tp_summary *summary, struct tp_process_summary *process);
void tp_summary_add_failure(struct tp_summary *summary, struct tp_failure failure);
// Takes all that other holds. Both must have the same names.
void tp_summary_move(struct tp_summary *summary, struct tp_summary *other);
// Call after adding. Of several copies of a process it keeps the fullest, and warns if their totals differ.
// Of labels with one key it keeps the last.
void tp_summary_settle(struct tp_summary *summary);
size_t tp_summary_run_count(const struct tp_summary *summary);
// The value of a label, from the first process or failure that has it, or NULL.
const char *tp_summary_label(const struct tp_summary *summary, const char *key);

// Adds all but the gaps.
void tp_activity_add(struct tp_activity *activity, const struct tp_activity *other);

void tp_process_summary_free(struct tp_process_summary *process);
// Summed over its GPUs, without gaps.
struct tp_activity tp_process_activity(const struct tp_process_summary *process);
// Whether it was recorded in windows, under a budget.
bool tp_process_is_sampled(const struct tp_process_summary *process);
// NULL if the header does not describe that device.
const Tpagent__Device *tp_process_gpu(const struct tp_process_summary *process, uint32_t index);
// Replaces the contents of stats with the row's figures.
void tp_process_row_stats(const struct tp_process_summary *process, enum tp_table table,
                          const struct tp_row *row, struct tp_stats *stats);
