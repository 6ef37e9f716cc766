// What an opened trace consists of. The trace owns everything that it points to.
#pragma once

#include "converters/profile/summary.h"
#include "converters/trace/entries.h"
#include "converters/trace/selection.h"
#include "converters/trace/steps.h"

// Processes with one run id, or with none and overlapping lifetimes.
struct tp_run {
    // The name of its first process if it has no id.
    const char *id;
    // Wall-clock times, in nanoseconds since 1970. first_kernel_ns is start_ns if no kernel ran.
    int64_t start_ns;
    int64_t end_ns;
    int64_t first_kernel_ns;
};

struct tp_segment {
    struct tp_process *process;
    char *path;
    uint32_t sequence;
    uint64_t size;
    // For a caller that has read the segment before, and sets this to the read_until of that time. Frames
    // before it are not delivered or counted, and the file is not opened if it has no later ones. The
    // process's losses then count those frames' runs as dropped.
    uint64_t resume_at;
    // What is wrong with the frame at excess_at, if opening found one beyond a limit. That is slow to find
    // out.
    const char *excess;
    uint64_t excess_at;
    // Set by the join: the end of the last whole frame, and the rows of Executions that were found.
    uint64_t read_until;
    uint64_t rows;
    uint64_t untimed_rows;
    // Those of the rows that the selection kept.
    uint64_t selected_rows;
    // Kernel launches and replays that were still open at its end.
    uint64_t open_launches;
    bool joined;
};

enum {
    TP_LAST_LAUNCHES = 8,
};

struct tp_last_launch {
    // Demangled. NULL for a graph replay.
    const char *name;
    uint64_t time_ns;
    uint64_t correlation;
    // A run of it was reported with its times.
    bool finished;
    // Each may be NULL.
    struct tp_stack *python_stack;
    struct tp_stack *native_stack;
    // It still points into the segment that is being read.
    bool borrowed;
};

// The whole process, whatever the selection: runs made = executions + untimed + dropped + skipped.
struct tp_losses {
    uint64_t executions;
    uint64_t untimed;
    uint64_t dropped;
    // Launched while paused, handed over or failed.
    uint64_t skipped;
    // Launches still open where the trace of a process that did not end stops.
    uint64_t unfinished;
};

struct tp_window_weight {
    uint32_t window;
    // Runs that were launched earlier stand for themselves alone.
    uint64_t from_ns;
    double weight;
};

// Of a process's windows under TPAGENT_EVERY. weighing.c fills this in.
struct tp_weights {
    bool are_known;
    // The time between windows. Without a sample, nothing stands for it.
    uint64_t rest_ns;
    bool has_samples;
    // By window. One that is not listed has a weight of 1.
    TP_ARRAY(struct tp_window_weight) list;
};

struct tp_process {
    // The consumer's, but shared between threads. Starts as NULL.
    void *slot;
    // In trace->processes.
    size_t index;
    const Tpagent__Header *header;
    const struct tp_run *run;
    // From its last readable frame. end is NULL for a process that is running or was killed.
    const Tpagent__Totals *totals;
    const Tpagent__End *end;
    uint64_t last_frame_ns;
    // Turns its monotonic times into wall-clock times: see tp_wall_ns.
    int64_t wall_offset_ns;
    // By sequence.
    TP_ARRAY(struct tp_segment) segments;

    // Set by tp_find_steps.
    struct tp_steps steps;
    bool has_sought_steps;
    // Set with the steps, from names: the one place that asks for backward passes, or NULL.
    const struct tp_call *backward_caller;
    struct tp_names *names;

    // Set by the join.
    struct tp_weights weights;
    struct tp_losses losses;
    // Oldest first. Only for a process that did not end, or had a device fault.
    struct tp_last_launch last_launches[TP_LAST_LAUNCHES];
    size_t last_launch_count;

    struct tp_arena memory;
};

struct tp_trace {
    struct tp_selection selection;
    // The selected ones. Processes are by their run's start, rank, host, pid and name.
    TP_ARRAY(struct tp_run *) runs;
    TP_ARRAY(struct tp_process *) processes;
    // The paths of the .tps files among the inputs, sorted and not yet opened.
    TP_ARRAY(char *) summaries;
    // Files and frames that were skipped, with a warning.
    _Atomic uint64_t damaged;
    // How many of the inputs were among them.
    size_t skipped_inputs;
    struct tp_arena memory;
};

enum tp_trace_flags {
    // The caller reads trace->summaries. Otherwise a summary is an error, and is ignored within a folder.
    TP_TRACE_SUMMARIES = 1,
    // Finding no process gives an empty trace and no message.
    TP_TRACE_MAY_BE_EMPTY = 2,
    // No warning of the files that opening skips.
    TP_TRACE_QUIET = 4,
    // Without --run, every run is read and not only each folder's newest.
    TP_TRACE_EVERY_RUN = 8,
    // An input that is missing or foreign is skipped with a warning, as a file within a folder is.
    TP_TRACE_KEEP_GOING = 16,
    // Without --run, the earlier runs of the newest run's job are read too.
    TP_TRACE_WHOLE_JOB = 32,
};

static inline int64_t tp_wall_ns(const struct tp_process *process, uint64_t monotonic_ns)
{
    return (int64_t)(monotonic_ns + (uint64_t)process->wall_offset_ns);
}

// Nanoseconds since the first kernel of the process's run, on any host. Negative before it.
static inline int64_t tp_run_ns(const struct tp_process *process, uint64_t monotonic_ns)
{
    return (int64_t)((uint64_t)tp_wall_ns(process, monotonic_ns) - (uint64_t)process->run->first_kernel_ns);
}
