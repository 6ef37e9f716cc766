// Follows one process through time, in bounded memory, for its GPUs' ledgers and busy time. One thread at a
// time.
//
// The GPU reports its work late and in batches. So runs and copies wait in a queue until nothing earlier is
// likely to come, while the host's calls and samples wait in a log. Each GPU's sweep then takes its work in
// order. A ledger is right only if the timeline has seen all of the process's events, whatever the selection.
#pragma once

#include "converters/collect/loop_parts.h"
#include "converters/collect/sample_pace.h"
#include "converters/collect/sweep.h"

enum {
    // Work waits in the queue until this many frames have followed it.
    TP_HELD_FRAMES = 3,
};

struct tp_timeline {
    // For a caller that puts functions of its own in a copy of the consumer.
    void *slot;
    struct tp_sweep_inputs inputs;
    struct tp_sweep *sweeps[TP_MAX_SUMMARY_DEVICES + 1];
    struct tp_work_queue queue;
    size_t held;
    uint64_t frame_ns[TP_HELD_FRAMES];
    // Without steps, --from and --to apply to each run.
    bool selects_work;
    bool launches_block;
    uint32_t unplaced_compute;
    // Holds what the slots of geometries point to.
    struct tp_arena segment_memory;
    const struct tp_call *backward_caller;
    struct tp_loop_parts parts;
    struct tp_step_costs calls;
    struct tp_kept_costs kept_calls[TP_MAX_STEP_KINDS];
    const struct tp_step *call_step;
    size_t step_hint;
    struct tp_sample_pace pace;
    // The samples that the ledgers rest on, and the sum of their periods.
    uint64_t samples;
    uint64_t sampled_ns;
};

// Its state is a timeline. It uses the slots of sites and geometries.
extern const struct tp_consumer tp_timeline_consumer;

// The process's steps must have been sought. Only the selection's times count.
void tp_timeline_init(struct tp_timeline *timeline, const struct tp_process *process,
                      const struct tp_selection *selection);
// In place of the consumer's execution, for a timed run with that position in inputs.busy.kernels. Its part
// must be the last that parts gave.
void tp_timeline_add_run(struct tp_timeline *timeline, const struct tp_execution *run, enum tp_stage stage,
                         size_t row);
// Reads the process in a pass of its own, and drains.
void tp_timeline_read(struct tp_timeline *timeline);
// Call after the last segment, and before the next two, which give pointers from names.
void tp_timeline_drain(struct tp_timeline *timeline);
void tp_store_devices(const struct tp_timeline *timeline, struct tp_names *names,
                      struct tp_process_summary *result);
void tp_store_ledgers(struct tp_timeline *timeline, struct tp_names *names,
                      struct tp_process_summary *result);
void tp_timeline_release(struct tp_timeline *timeline);

// Replaces the steps and ledgers of result, in a pass of its own.
void tp_sweep_process(const struct tp_process *process, const struct tp_selection *selection,
                      struct tp_step_watcher watcher, struct tp_names *names,
                      struct tp_process_summary *result);
