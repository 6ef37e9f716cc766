// The profile of a job: a set of processes, each with rows of its own, so that merging is a union of sets.
// proto/summary.proto describes the fields. A summary owns its processes, and borrows its tp_names, which
// many summaries may share. One thread at a time.
#pragma once

#include "converters/profile/packed.h"
#include "proto/summary.pb-c.h"

enum {
    TP_STEP_SOURCES = TPAGENT__STEP_SOURCE__STEP_SOURCE_FRAMEWORK + 1,
    TP_TRANSFER_KINDS = 6,
    TP_KEPT_GAPS = 5,
    TP_LISTED_STEPS = 8,
    // Higher device numbers, which only a malformed trace has, count as one.
    TP_MAX_SUMMARY_DEVICES = 64,
};

// For JSON and metrics, such as "optimizer".
extern const char *const tp_step_source_names[TP_STEP_SOURCES];

// The same time can be divided in several ways, and rows add up only within one of them. Summaries
// store these values, so new ones go last. All but spans, variances, last launches, pauses, time between
// steps, the job and its tail are by kind of step too.
enum tp_breakdown {
    // Every timed run by kernel, build, shape, scalars, stack and stage.
    TP_KERNEL_ROWS,
    // The same runs by stage and NVTX range, which is in stack.
    TP_RANGE_ROWS,
    // Those inside a replay, by stage, the graph's name and the replay's stack.
    TP_GRAPH_ROWS,
    // With the keys of graphs: each replay from its first kernel's start to its last one's end.
    TP_REPLAY_ROWS,
    // With the keys of ranges: the times for which they were open on the host.
    TP_SPAN_ROWS,
    // Every timed run of the steps with operators, by phase, module, scope, operators, inputs, lines, stack
    // and kernel. The least rows have '*' for the numbers in their module's path, and may have lost more.
    TP_OPERATOR_ROWS,
    // Calls of compiled regions in those steps, by op and stack.
    TP_REGION_ROWS,
    // The timed steps by device. sum.steps is how many of them the device's ledger holds, or 0 if it holds
    // the whole run. In windows, that is the steps that one held whole.
    TP_STEP_ROWS,
    // Every nanosecond of those steps, by device and cause. Compute is one row, which counts all runs. Over
    // the rows of one wait, sum.calls adds up to the steps that had it.
    TP_LEDGER_ROWS,
    // The ledgers of each kind's slowest steps, by device, step, start_ns and the cause of each entry.
    TP_SLOW_STEP_ROWS,
    // Where each of them took longer than the mean of its kind's others, by device, step and cause.
    TP_EXCESS_ROWS,
    // The host's timed calls and module loads by cause, whether or not the GPU was idle.
    TP_HOST_CALL_ROWS,
    // How the estimates vary between windows: by kernel, and without one for all together.
    TP_VARIANCE_ROWS,
    // The last launches of a process that did not end cleanly, oldest first, by stack, start_ns and unless it
    // is a replay kernel. sum.count is 1 if the GPU reported that it finished.
    TP_LAST_LAUNCH_ROWS,
    // The steps that are timed or in the ledger, by device, size, graph and slowed. detail is an input that
    // the model had in a step of that size. sum.steps is how many are in the ledger: only those have a graph,
    // blocks, compute_ns, and as sum.calls their replays.
    TP_LOAD_ROWS,
    // The host's most frequent pauses in the main loop's timed steps, by pause, at its mean pace.
    TP_PAUSE_ROWS,
    // By device: the stretches between two steady steps. With beside, its busy time after the last step.
    TP_BETWEEN_ROWS,
    // Those stretches by device and cause, without compute.
    TP_BETWEEN_LEDGER_ROWS,
    // As TP_LOAD_ROWS, with each step as it would have been at the host's mean pace. Verdicts go by these.
    TP_PACED_ROWS,
    // What the ledger's steps would gain without each of their larger costs, by device and fix
    // (knowledge/fixes.h). The key is that of the fix's largest cause. The rows do not add up.
    TP_SAVING_ROWS,
    // By device and cause: kernels, copies and collectives that ran beside other work of their entry or of an
    // earlier one. hidden_ns is that part of their time. Each entry has a row without a stack for its rest.
    TP_OVERLAP_ROWS,
    // Every nanosecond from the process's start to its end, by part, cause and activity. A row that is
    // inferred is an estimate for time between windows, or has its place from a launch.
    TP_JOB_ROWS,
    // The steps that were slow for their kind and size, by part, cause and activity. Their durations are what
    // each took beyond the usual.
    TP_TAIL_ROWS,
    // The longest of those, and the latest of each row there, by its key, step, kind and start_ns. That is
    // when its cause was first seen. A garbage collection has its own stack as other.
    TP_TAIL_STEP_ROWS,
};

enum {
    TP_BREAKDOWNS = TP_TAIL_STEP_ROWS + 1,
};

struct tp_gap {
    int64_t start_ns;
    uint64_t duration_ns;
    const char *kernel;
    const struct tp_call *stack;
};

// Indexed by TransferKind.
extern const char *const tp_transfer_kind_names[TP_TRANSFER_KINDS];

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
    uint64_t no_work_ns;
    struct tp_gap gaps[TP_KEPT_GAPS];
    size_t gap_count;
    struct tp_transfer_totals transfers[TP_TRANSFER_KINDS];
};

struct tp_device_summary {
    uint32_t index;
    struct tp_activity all;
    struct tp_activity steady;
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
    struct tp_packed_table tables[TP_BREAKDOWNS];
    // What the rows rest on. Steps are not sought under --kernel, and operators are recorded in sampled steps
    // only. Each has its default values where it is absent.
    bool sought_steps;
    Tpagent__Steps steps;
    Tpagent__Operators operators;
    // May be NULL.
    Tpagent__JobPart *job;
    // NULL unless it has TP_JOB_ROWS.
    Tpagent__Milestones *milestones;
    // From names, or NULL. An empty value is known to be unset.
    const struct tp_facts *settings;
    TP_ARRAY(struct tp_device_summary) devices;
    // Holds the messages.
    struct tp_arena memory;
};

struct tp_failure {
    const char *reason;
    uint64_t wall_ns;
    const struct tp_facts *labels;
};

struct tp_summary {
    struct tp_names *names;
    // After tp_summary_settle: by id, each process once.
    TP_ARRAY(struct tp_process_summary *) processes;
    TP_ARRAY(struct tp_failure) failures;
};

// Start from (struct tp_summary){.names = names}.
void tp_summary_release(struct tp_summary *summary);
// Call after adding. Of several copies of a process it keeps the fullest, and warns if their totals differ.
// Of labels with one key it keeps the last.
void tp_summary_settle(struct tp_summary *summary);
size_t tp_summary_run_count(const struct tp_summary *summary);
// The value of a label, from the first process or failure that has it, or NULL.
const char *tp_summary_label(const struct tp_summary *summary, const char *key);
// Adds the pairs of "KEY=VALUE,..." to *labels, which may be NULL, replacing those with the same key.
// Returns NULL, or a clause that says what is wrong with the text.
const char *tp_labels_parse(struct tp_names *names, const char *text, const struct tp_facts **labels);
// Gives every process and failure these labels, which may be NULL, and keeps their others. Settles it.
void tp_summary_relabel(struct tp_summary *summary, const struct tp_facts *labels);

// Adds all but the gaps.
void tp_activity_add(struct tp_activity *activity, const struct tp_activity *other);

// Copies both. A copy is NULL if its message decodes only once, as one with an unknown field numbered 0 does.
struct tp_process_summary *tp_process_summary_new(const Tpagent__Header *header,
                                                  const Tpagent__Totals *totals);
void tp_process_summary_free(struct tp_process_summary *process);
// Summed over its GPUs, without gaps.
struct tp_activity tp_process_activity(const struct tp_process_summary *process);
// NULL if the process lists no such kind of step.
const Tpagent__StepKind *tp_process_kind(const struct tp_process_summary *process, const char *name);
// NULL if the header does not describe that device.
const Tpagent__Device *tp_header_device(const Tpagent__Header *header, uint32_t index);

static inline bool tp_header_has_collector(const Tpagent__Header *header, const char *name)
{
    TP_EACH_IN(collector, header->collectors, header->n_collectors)
        if (strcmp(*collector, name) == 0)
            return true;
    return false;
}

// Whether a process recorded in windows, so that its sums of kernel runs are estimates.
static inline bool tp_is_windowed(const Tpagent__Header *header)
{
    return header->budget > 0 || header->every_ns;
}
