// What `tpagent metrics` has counted so far, and how far it has read. It outlives the segments that it
// counted, which is why counters do not fall. It is kept as JSON beside the output.
#pragma once

#include "converters/trace/trace.h"
#include "converters/util/buffer.h"
#include "converters/util/map.h"

enum tp_counter {
    TP_COUNTER_GPU_NS,
    TP_COUNTER_RUNS,
    TP_COUNTER_ESTIMATED_NS,
    TP_COUNTER_BUSY_NS,
    TP_COUNTER_IDLE_NS,
    TP_COUNTER_RECORDING_NS,
    TP_COUNTER_ELAPSED_NS,
    TP_COUNTER_CUPTI,
    TP_COUNTER_OVERFLOW,
    TP_COUNTER_UNREPORTED,
    TP_COUNTER_UNWRITTEN,
    TP_COUNTER_UNTIMED,
    TP_COUNTER_FAULTS,
    TP_COUNTERS,
};

struct tp_kernel_counters {
    double runs;
    double ns;
};

struct tp_counters {
    double values[TP_COUNTERS];
    // From a kernel's label to its struct tp_kernel_counters.
    struct tp_map kernels;
};

struct tp_bookmark {
    uint32_t sequence;
    uint64_t offset;
};

struct tp_ledger_process {
    char *job;
    // Seconds since 1970: when it was last among the inputs, and when it last wrote.
    int64_t seen;
    int64_t active;
    // It is among the inputs of this call.
    bool present;
    // A process may come as a trace and later as its summary. Each figure is the larger of the two.
    struct tp_counters from_trace;
    struct tp_counters from_summary;
    TP_ARRAY(struct tp_bookmark) bookmarks;
    // Identifies the version of the summary file that it was read from, or NULL.
    char *summary_stamp;
};

struct tp_ledger {
    // From a process's id to its struct tp_ledger_process, or to NULL once it is forgotten.
    struct tp_map processes;
};

// A missing file leaves the ledger empty, and so does a damaged one, with a warning.
void tp_ledger_load(struct tp_ledger *ledger, const char *path);
// Prints the cause and returns false on failure.
bool tp_ledger_save(const struct tp_ledger *ledger, const char *path);
void tp_ledger_release(struct tp_ledger *ledger);

// Counts what is new in the trace and its summaries, and forgets jobs that left the inputs an hour ago.
void tp_ledger_update(struct tp_ledger *ledger, struct tp_trace *trace, int64_t now);
// In Prometheus's text format.
void tp_ledger_write_metrics(const struct tp_ledger *ledger, int64_t now, struct tp_buffer *out);

struct tp_ledger_process *tp_ledger_process(struct tp_ledger *ledger, const char *id, const char *job);
void tp_ledger_process_free(void *memory);
struct tp_kernel_counters *tp_counters_kernel(struct tp_counters *counters, const char *label);
void tp_counters_add_process(struct tp_counters *counters, const struct tp_ledger_process *process);
