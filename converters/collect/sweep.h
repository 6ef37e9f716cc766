// Walks through one GPU's time, and gives each nanosecond to an entry of a step. One thread at a time.
//
// Work comes in the order of its starts. The time up to each start goes to what is still running, by the
// order of the entries, and what is left is a gap, which idle.h explains, less the agent's part (moves.h). On
// the GPU, a step ends when the host has ended it and its work is done, or else when the next step's work
// starts. The same walk measures busy time.
#pragma once

#include "converters/collect/between.h"
#include "converters/collect/busy.h"
#include "converters/collect/moves.h"
#include "converters/collect/paced_steps.h"

// Is told of each selected step, warm-up included, once for each GPU. ledger is NULL where it is not known.
struct tp_step_watcher {
    void (*step)(void *state, const struct tp_step *step, uint32_t device,
                 const struct tp_step_ledger *ledger);
    void *state;
};

// What the GPUs of a process share.
struct tp_sweep_inputs {
    const struct tp_process *process;
    const struct tp_selection *selection;
    struct tp_cause_index causes;
    struct tp_host_log log;
    // When recording was off.
    struct tp_periods unseen;
    struct tp_busy_inputs busy;
    struct tp_step_loads loads;
    // They take a tape of the moves, and its replays.
    bool wants_savings;
    // May be zeroed.
    struct tp_step_watcher watcher;
};

// The steps of one kind on one GPU.
struct tp_swept_kind {
    struct tp_gpu_ledger ledger;
    struct tp_stats durations;
    struct tp_kept_costs costs;
};

struct tp_sweep {
    struct tp_sweep_inputs *inputs;
    const struct tp_steps *steps;
    // Of all work, and of the steady.
    struct tp_busy_time busy[2];
    struct tp_step_costs costs;
    struct tp_idle idle;
    struct tp_moves moves;
    uint32_t device;
    // Without steps, the first has the whole run.
    struct tp_swept_kind kinds[TP_MAX_STEP_KINDS];
    struct tp_pauses pauses;
    tp_step_series series;
    // The steps that overlap those of the series, by size.
    struct tp_table overlapping;
    struct tp_between between;

    // All time before now_ns has its entry.
    bool started;
    uint64_t now_ns;
    // For each entry but idle: the end of the work that has started, and the cause of that work.
    uint64_t until_ns[TP_ENTRY_IDLE];
    uint32_t causes[TP_ENTRY_IDLE];
    // 2 * N is the time before the listed step N, and 2 * N + 1 that step. It ends at host_end_ns on the
    // host.
    size_t stretch;
    uint64_t host_end_ns;
    // In steps->overlapping.
    size_t next_overlapping;
    struct tp_step_ledger open;
    uint64_t hidden_ns;
    // The open stretch is a timed step of the main loop.
    bool is_paced;
    // The length of the stretch before it.
    uint64_t lead_in_ns;
};

// inputs must outlive it.
struct tp_sweep *tp_sweep_new(struct tp_sweep_inputs *inputs, uint32_t device);
// Accepts NULL.
void tp_sweep_free(struct tp_sweep *sweep);
// Work must come by its start, and inputs->log must be settled. What comes too late counts from the present.
void tp_sweep_add(struct tp_sweep *sweep, const struct tp_work *work);
// Adds the GPU's steps and ledgers to tables, if it ran in them. Unless steps is NULL, it gets what their
// order shows.
void tp_sweep_finish(struct tp_sweep *sweep, struct tp_table tables[TP_BREAKDOWNS], Tpagent__Steps *steps);
