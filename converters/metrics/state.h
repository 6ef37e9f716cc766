// What `tpagent metrics` has counted so far, and how far it has read. It outlives the segments that it
// counted, which is why counters do not fall. One thread at a time.
#pragma once

#include "converters/profile/ledger.h"

// state_file.c gives each a name.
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
    // Runs that were read, whether or not the selection kept them, and those that went before they were read.
    TP_COUNTER_READ,
    TP_COUNTER_ROTATED,
    TP_COUNTER_UNREADABLE,
    // Timed steps, and those that have a ledger. Each GPU's count.
    TP_COUNTER_STEPS,
    TP_COUNTER_STEP_NS,
    TP_COUNTER_LEDGER_STEPS,
    // Indexed further by enum tp_entry, and by enum tp_cause.
    TP_COUNTER_ENTRY_NS,
    TP_COUNTER_CAUSE_NS = TP_COUNTER_ENTRY_NS + TP_ENTRIES,
    TP_COUNTER_NO_WORK_NS = TP_COUNTER_CAUSE_NS + TP_CAUSES,
    // A process's life: indexed further by enum tp_part, and the rest. Its summary adds to those of its
    // trace.
    TP_COUNTER_PART_NS,
    TP_COUNTER_UNRECORDED_NS = TP_COUNTER_PART_NS + TP_PARTS,
    TP_COUNTERS,
};

// What is counted under a name.
enum tp_series {
    TP_SERIES_KERNELS,
    TP_SERIES_KINDS,
    // By the titles of causes. Only a job has these.
    TP_SERIES_STALLS,
    TP_SERIES_START_UP,
    TP_SERIES,
};

// For each name: its runs, timed steps or stalls, their time, and the load of those steps. The state file
// holds them by position.
enum tp_tally {
    TP_TALLY_COUNT,
    TP_TALLY_NS,
    TP_TALLY_REQUESTS,
    TP_TALLY_TOKENS,
    TP_TALLY_SAMPLES,
    TP_TALLIES,
};

struct tp_counters {
    double values[TP_COUNTERS];
    // From a label to its TP_TALLIES doubles.
    struct tp_map series[TP_SERIES];
};

struct tp_bookmark {
    uint32_t sequence;
    uint64_t offset;
};

// How a process did when it last had news. Zeroed once it has ended.
struct tp_live_status {
    // Seconds since 1970, by its own host's clock. 0 before its first step.
    double last_step;
    // The usual own time of its latest steps, in seconds. 0 unless it is a rank that communicated in them.
    double own_step;
    int64_t rank;
    bool stalled;
    // Only a window shows its steps, as they have no marks.
    bool hides_steps;
    // It had nothing to do when it last wrote.
    bool without_work;
};

enum {
    TP_LATEST_WINDOWS = 3,
    TP_MAX_LABEL_BYTES = 120,
    // A stalled process still writes every ten minutes, so one that is silent for longer was killed.
    TP_ALIVE_SECONDS = 15 * 60,
    // What a program without steps costs at each call.
    TP_MOST_BYTES_READ_AGAIN = 8 << 20,
};

// Of a live process under TPAGENT_EVERY. windows.c keeps it.
struct tp_latest_windows {
    // Of the latest, or 0 for any other process.
    uint32_t number;
    // What the counters gained from each one's opening to the next, latest first.
    double values[TP_LATEST_WINDOWS][TP_COUNTERS];
    // One more than the sequence of the last segment that was estimated, and what has been counted for it.
    uint64_t segments;
    double unseen_ns;
    // The kernels' time in each unit of time between windows, for a segment that has no window of its own.
    double kernel_share;
};

// How far a process's life has been divided into the parts of its job.
struct tp_divided_life {
    // Since the agent started.
    uint64_t until_ns;
    // As of that time: its start-up was over, it had made steps, and it had no work.
    bool has_started;
    bool has_stepped;
    bool waits;
    // Within a call: how much of its trace the next must read again.
    uint64_t needed_bytes;
};

struct tp_counted_job {
    const char *label;
    // The series of its retired processes, and the values of its forgotten ones.
    struct tp_counters past;
    // It is forgotten with the last of them.
    size_t processes;
};

struct tp_counted_process {
    const char *id;
    struct tp_counted_job *job;
    // Seconds since 1970: when it was last among the inputs, when it last had news, and by its own host's
    // clock when it last wrote.
    int64_t seen;
    int64_t changed;
    int64_t active;
    // It is among the inputs of this call.
    bool present;
    bool has_trace;
    // Its series have moved to its job, which bounds what an ended process costs.
    bool retired;
    // A process may come as a trace and later as its summary. Each figure is the larger of the two.
    struct tp_counters from_trace;
    struct tp_counters from_summary;
    TP_ARRAY(struct tp_bookmark) bookmarks;
    // By its own clock, the end of the last step that was counted. steps.c explains the overlap.
    uint64_t steps_until_ns;
    uint64_t step_overlap_bytes;
    // The same for its time without work.
    uint64_t no_work_until_ns;
    // The label of a kind in its main loop, or NULL, and how that loop was found.
    const char *main_kind;
    Tpagent__StepSource main_source;
    struct tp_divided_life life;
    struct tp_live_status status;
    struct tp_latest_windows windows;
    // Identifies the version of the summary file that it was read from, or NULL.
    const char *summary_stamp;
};

// Empty when zeroed.
struct tp_metrics_state {
    // By id and by label.
    struct tp_map process_index;
    struct tp_map jobs;
    // Those that are not forgotten.
    TP_ARRAY(struct tp_counted_process *) processes;
};

void tp_metrics_state_release(struct tp_metrics_state *state);
// Adds the process to that job if it is new.
struct tp_counted_process *tp_counted_process(struct tp_metrics_state *state, const char *id,
                                              const char *job);
// NULL if the segment has none.
struct tp_bookmark *tp_bookmark_of(struct tp_counted_process *entry, uint32_t sequence);
// The label's tallies, which it adds if they are new. Those beyond a bound share one label, but for kernels.
double *tp_tallies_of(struct tp_counters *counters, enum tp_series series, const char *label);
// Leaves the values.
void tp_release_series(struct tp_counters *counters);
// Adds, for each figure, the larger of a's and b's.
void tp_counters_add_larger(struct tp_counters *sum, const struct tp_counters *a,
                            const struct tp_counters *b);

static inline bool tp_summary_is_ahead(const struct tp_counted_process *process)
{
    return process->from_summary.values[TP_COUNTER_RUNS] > process->from_trace.values[TP_COUNTER_RUNS];
}

// Moves its series to its job.
void tp_retire_process(struct tp_counted_process *process);
// Retires silent processes, and forgets those that have long left the inputs.
void tp_metrics_state_age(struct tp_metrics_state *state, int64_t now);

// Valid UTF-8 of bounded length, in which texts that differ stay apart. The caller frees it.
char *tp_metric_label(const char *text);
