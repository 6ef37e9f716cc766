// What the join delivers. Events come in the order in which they were written, which is only roughly that of
// time. They live for the call; the entries that they point to live until end_segment returns. Times are the
// host's CLOCK_MONOTONIC: contents.h converts them.
#pragma once

#include "converters/trace/contents.h"
#include "proto/tables.h"

enum tp_launch_kind {
    // Its site was lost.
    TP_LAUNCH_OF_UNKNOWN,
    TP_LAUNCH_OF_KERNEL,
    TP_LAUNCH_OF_GRAPH,
};

// A kernel launch or graph replay. It stays at this address until it is closed.
struct tp_launch {
    // The consumer's. They start as NULL and 0.
    void *slot;
    uint32_t tag;
    uint64_t correlation;
    uint64_t time_ns;
    // How long the call took, or 0 if that was not recorded, and how long the agent then held the thread.
    uint64_t call_ns;
    uint64_t own_ns;
    // Each may be NULL.
    struct tp_site *site;
    struct tp_arguments *arguments;
    struct tp_range *range;
    struct tp_scope *scope;
    uint32_t scopes_entered;
    // Its runs delivered so far in this segment, the current one included.
    uint32_t runs;
    enum tp_launch_kind kind;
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
    struct tp_scope *scope;
    // How many scopes, from that one outwards, have their first kernel in this run.
    uint32_t scopes_entered;
    // An autotuner launched it as a benchmark.
    bool autotuning;
    // Under a budget or TPAGENT_EVERY, its window and how many runs it stands for. Otherwise NULL and 1.
    struct tp_window *window;
    double weight;
};

// The time that decides a run's step and whether it is steady: that of its launch, else its own.
static inline uint64_t tp_launched_ns(const struct tp_execution *run)
{
    return run->launch ? run->launch->time_ns : run->start_ns;
}

// Saturates, as a malformed trace may hold any duration.
static inline uint64_t tp_end_ns(uint64_t start_ns, uint64_t duration_ns)
{
    return start_ns + TP_MIN(duration_ns, UINT64_MAX - start_ns);
}

// What each type of column in proto/tables.h is read as. An entry may be NULL.
#define TP_TYPE_u64 uint64_t
#define TP_TYPE_u32 uint32_t
#define TP_TYPE_range struct tp_range *
#define TP_TYPE_label struct tp_range *
#define TP_TYPE_scope struct tp_scope *
#define TP_TYPE_site struct tp_site *
#define TP_TYPE_stack struct tp_stack *
#define TP_TYPE_host_memory Tpagent__HostMemory
#define TP_TYPE_thread_state Tpagent__ThreadState
#define TP_TYPE_step_mark_kind Tpagent__StepMarkKind
#define TP_TYPE_transfer_kind Tpagent__TransferKind
#define TP_TYPE_nccl_function Tpagent__NcclFunction
#define TP_TYPE_nccl_type Tpagent__NcclType
#define TP_TYPE_span_kind Tpagent__SpanKind

// struct tp_transfer, tp_span and so on, with a member for each column. Enums have known values. A span
// has its range, a timed call its site and a sample its stack. --kernel and --nvtx keep only spans.
#define TP_EVENT_MEMBER(table, name, type, flags) TP_TYPE_##type name;
#define TP_EVENT_STRUCT(table, kind, Message)                                                                \
    struct tp_##kind {                                                                                       \
        TP_COLUMNS_##kind(TP_EVENT_MEMBER, table)                                                            \
    };
TP_PLAIN_TABLES(TP_EVENT_STRUCT)

enum tp_launch_outcome {
    // A kernel launch had its run, or a replay finished.
    TP_LAUNCH_FINISHED,
    TP_LAUNCH_FAILED,
    TP_LAUNCH_CAPTURED,
    TP_LAUNCH_ABANDONED,
    // Still open at the segment's end. The process's next segment, if there is one, carries it.
    TP_LAUNCH_OPEN,
};

#define TP_EVENT_CALLBACK(table, kind, Message) void (*(kind))(void *state, const struct tp_##kind *event);

// Any function may be NULL. All calls from begin_segment to end_segment are for that segment, with one state,
// on one thread.
struct tp_consumer {
    void (*begin_segment)(void *state, struct tp_segment *segment);
    // Before the frame's events: for its clocks, state changes, warnings and totals, which is never NULL.
    void (*frame)(void *state, const Tpagent__Frame *frame);
    // Part of the segment could not be read.
    void (*damage)(void *state);
    // Loads and unloads, whatever the selection.
    void (*module_event)(void *state, struct tp_module *module, const Tpagent__ModuleEvent *event);
    // stacks and sites are those of its threads and its open_sites. Each may be NULL.
    void (*stall)(void *state, const Tpagent__Stall *stall, struct tp_stack *const *stacks,
                  struct tp_site *const *sites);
    // Each launch when it is first read, whatever the selection.
    void (*launch)(void *state, struct tp_launch *launch);
    void (*execution)(void *state, const struct tp_execution *execution);
    // Once for every launch of the segment, after its runs and whatever the selection.
    void (*close_launch)(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome);
    void (*end_segment)(void *state, struct tp_segment *segment);
    // transfer, span and so on.
    TP_PLAIN_TABLES(TP_EVENT_CALLBACK)
};
