// The one join: streams the selected kernel runs of a trace, each with its launch and context, to a consumer.
// Memory is bounded by one segment's dictionary and open launches. Damage costs only its frame, with a
// warning.
//
// Events come in the order in which they were written, which is only roughly that of time. They live for the
// call; the entries that they point to live until end_segment returns. Times are the host's CLOCK_MONOTONIC:
// trace.h converts them. A trace may be joined more than once, and warns only the first time.
#pragma once

#include "converters/trace/trace.h"

// A kernel launch or graph replay. It stays at this address until it is closed.
struct tp_launch {
    // The consumer's. Starts as NULL.
    void *slot;
    uint64_t correlation;
    uint64_t time_ns;
    // Each may be NULL.
    struct tp_site *site;
    struct tp_arguments *arguments;
    struct tp_range *range;
    // Its runs delivered so far in this segment, the current one included.
    uint32_t runs;
    // An earlier segment began it, and may hold other runs of it.
    bool carried;
};

struct tp_execution {
    // False if the GPU gave no times. Both are then 0, and the run counts as untimed, not as an execution.
    bool timed;
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t correlation;
    // Never NULL.
    struct tp_geometry *geometry;
    // The call that started it: for a run in a graph, the replay. NULL if it was not observed.
    struct tp_launch *launch;
    // Set for a run in a graph.
    struct tp_node *node;
    // Its context: that of its launch, or in a graph that of its node's capture. Each may be NULL.
    struct tp_site *site;
    struct tp_kernel *kernel;
    struct tp_arguments *arguments;
    struct tp_range *range;
    // An autotuner launched it as a benchmark.
    bool autotuning;
    // Under a budget, its window and how many runs it stands for. Otherwise NULL and 1.
    struct tp_window *window;
    double weight;
};

// A copy or memset. --kernel and --nvtx leave these out.
struct tp_transfer {
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t bytes;
    // Always one of the enum's values.
    Tpagent__TransferKind kind;
    uint32_t device;
    uint32_t stream;
    uint32_t graph;
};

// An NVTX range or mark.
struct tp_span {
    uint64_t start_ns;
    uint64_t duration_ns;
    // Never NULL.
    struct tp_range *range;
    uint32_t thread;
    // Always one of the enum's values.
    Tpagent__SpanKind kind;
};

enum tp_launch_outcome {
    // A kernel launch had its run, or a replay finished.
    TP_LAUNCH_FINISHED,
    TP_LAUNCH_FAILED,
    TP_LAUNCH_CAPTURED,
    TP_LAUNCH_ABANDONED,
    // Still open at the segment's end. The process's next segment, if there is one, carries it.
    TP_LAUNCH_OPEN,
};

// Any function may be NULL. All calls from begin_segment to end_segment are for that segment, with one state,
// on one thread.
struct tp_consumer {
    void (*begin_segment)(void *state, struct tp_segment *segment);
    // Before the frame's events: for its clocks, state changes, warnings and totals, which is never NULL.
    void (*frame)(void *state, const Tpagent__Frame *frame);
    // Loads and unloads, whatever the selection.
    void (*module_event)(void *state, struct tp_module *module, const Tpagent__ModuleEvent *event);
    void (*execution)(void *state, const struct tp_execution *execution);
    // Once for every launch of the segment, after its runs and whatever the selection.
    void (*close_launch)(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome);
    void (*transfer)(void *state, const struct tp_transfer *transfer);
    void (*span)(void *state, const struct tp_span *span);
    void (*end_segment)(void *state, struct tp_segment *segment);
};

// Process by process and segment by segment, on the calling thread.
void tp_join(struct tp_trace *trace, const struct tp_consumer *consumer, void *state);

// The same for one process, without progress. Different threads may join different processes at once.
void tp_join_process(struct tp_trace *trace, struct tp_process *process, const struct tp_consumer *consumer,
                     void *state);

// How many threads are worth using: at least 1, and at most the cores or the segments.
size_t tp_join_thread_count(const struct tp_trace *trace);

// On one thread for each state. Segments are started in tp_join's order, so each state sees them in that
// order, but those of one process may go to different states.
void tp_join_parallel(struct tp_trace *trace, const struct tp_consumer *consumer, void *const *states,
                      size_t state_count);

// Whether --from, --to and --steady keep something that the process did at that time.
bool tp_selects_time(const struct tp_selection *selection, const struct tp_process *process,
                     uint64_t time_ns);
// The same for any part of a period, as for an NVTX range.
bool tp_selects_period(const struct tp_selection *selection, const struct tp_process *process,
                       uint64_t start_ns, uint64_t end_ns);
