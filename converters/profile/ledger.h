// A process's steps, and for each of its GPUs where every nanosecond of them went. proto/summary.proto
// describes the fields. All pointers are from one tp_names. One thread at a time.
#pragma once

#include "converters/profile/names.h"
#include "converters/profile/stats.h"
#include "converters/util/map.h"
#include "proto/summary.pb-c.h"

#include <string.h>

enum tp_entry {
    TP_ENTRY_COMPUTE,
    TP_ENTRY_COMMUNICATION,
    TP_ENTRY_COPY,
    TP_ENTRY_IDLE,
};

enum {
    TP_ENTRIES = TP_ENTRY_IDLE + 1,
    TP_CAUSES = TPAGENT__CAUSE__CAUSE_GIL + 1,
    TP_STEP_SOURCES = TPAGENT__STEP_SOURCE__STEP_SOURCE_NAMED + 1,
    TP_KEPT_SLOW_STEPS = 5,
    TP_KEPT_EXCESSES = 2,
};

// For JSON and metrics, such as "copy", "launch_rate" and "optimizer".
extern const char *const tp_entry_names[TP_ENTRIES];
extern const char *const tp_cause_names[TP_CAUSES];
extern const char *const tp_step_source_names[TP_STEP_SOURCES];

// What time is charged to. It has no padding, so its bytes can be a map's key.
struct tp_blame {
    const char *detail;
    const struct tp_call *stack;
    const struct tp_call *other;
    Tpagent__Cause cause;
    uint16_t inferred;
    // Of a wait: the code after it was not sampled, and other is the launch that this code led to.
    uint8_t other_is_launch;
    // Of a wait: the gap was so short that the wait answers for all of it, whatever code ran.
    uint8_t brief;
};

// Whether it takes samples of Python to see that cause.
static inline bool tp_is_sampled_cause(Tpagent__Cause cause)
{
    return cause == TPAGENT__CAUSE__CAUSE_HOST_CODE || cause == TPAGENT__CAUSE__CAUSE_GARBAGE_COLLECTION ||
           cause == TPAGENT__CAUSE__CAUSE_GIL;
}

// By the name of a driver call. Such a call is timed only if it happened to take long, so their number says
// little about the program.
static inline bool tp_is_asynchronous_call(const char *name)
{
    return name && (strstr(name, "Async") || strstr(name, "Memset"));
}

struct tp_charge {
    struct tp_blame blame;
    double ns;
    double events;
    double bytes;
    double steps;
};

// Empty when zeroed.
struct tp_charges {
    TP_ARRAY(struct tp_charge) rows;
    // The rows' blames, in the same order. Only a list that still grows has it.
    struct tp_map positions;
};

struct tp_slow_step {
    uint64_t number;
    uint64_t start_ns;
    uint64_t runs;
    // Those of its runs that were an autotuner's. They are a cost of the step, and no other work. Not stored.
    uint64_t trials;
    uint64_t ns[TP_ENTRIES];
    // ns is the excess over the other steps' mean.
    struct tp_charge excesses[TP_KEPT_EXCESSES];
    size_t excess_count;
};

struct tp_gpu_ledger {
    uint32_t device;
    struct tp_stats durations;
    struct tp_stats interludes;
    // What runs, ns and charges are sums over: that many steps, or if 0 the whole run.
    uint64_t accounted;
    uint64_t runs;
    uint64_t ns[TP_ENTRIES];
    uint64_t hidden_ns;
    struct tp_charges charges;
    struct tp_slow_step slowest[TP_KEPT_SLOW_STEPS];
    size_t slow_count;
};

// All zero in a summary that is older than steps.
struct tp_process_steps {
    bool sought;
    Tpagent__StepSource source;
    const char *opener;
    const struct tp_call *stack;
    uint64_t warm_up;
    uint64_t steady;
    uint64_t probed;
    bool all_probed;
    TP_ARRAY(struct tp_gpu_ledger) ledgers;
    struct tp_charges calls;
    uint64_t call_steps;
    uint64_t sample;
    uint64_t sample_period_ns;
};

enum tp_entry tp_entry_of(Tpagent__Cause cause);
uint64_t tp_entries_sum(const uint64_t ns[TP_ENTRIES]);
// The same blame with pointers from names.
struct tp_blame tp_blame_copy(struct tp_names *names, struct tp_blame blame);

// The position of the blame's row, which is added if it is new.
size_t tp_charge_position(struct tp_charges *charges, const struct tp_blame *blame);
// Adds scale times the charge's figures to the row that has its blame.
void tp_charges_add(struct tp_charges *charges, const struct tp_charge *charge, double scale);
// By falling time, and in their former order among equals. No row can be added afterwards.
void tp_charges_sort(struct tp_charges *charges);
void tp_charges_release(struct tp_charges *charges);
void tp_gpu_ledger_release(struct tp_gpu_ledger *ledger);
void tp_process_steps_release(struct tp_process_steps *steps);
