// Walks through one GPU's time, and gives each nanosecond to an entry of a step. On the GPU, a step ends when
// the host has ended it and its work is done, or else when the next step's work starts. One thread at a time.
#pragma once

#include "converters/collect/idle.h"
#include "converters/steps/periods.h"
#include "converters/trace/contents.h"

// Is told of each selected step, warm-up included, once for each GPU. ledger is NULL where it is not known,
// and has no excesses.
struct tp_step_watcher {
    void (*step)(void *state, const struct tp_step *step, uint32_t device, const struct tp_slow_step *ledger);
    void *state;
};

// What the GPUs of a process share.
struct tp_sweep_inputs {
    const struct tp_process *process;
    const struct tp_selection *selection;
    struct tp_blames blames;
    struct tp_host_log log;
    // When recording was off.
    struct tp_periods unseen;
    // May be zeroed.
    struct tp_step_watcher watcher;
};

struct tp_sweep;

// inputs must outlive it.
struct tp_sweep *tp_sweep_new(struct tp_sweep_inputs *inputs, uint32_t device);
void tp_sweep_free(struct tp_sweep *sweep);
// Work must come by its start, and inputs->log must be settled. What comes too late counts from the present.
void tp_sweep_add(struct tp_sweep *sweep, const struct tp_work *work);
// Call after the log has changed. Returns the time before which the sweep needs nothing of it.
uint64_t tp_sweep_pause(struct tp_sweep *sweep);
// The caller owns the ledger, whose pointers are from names.
struct tp_gpu_ledger tp_sweep_finish(struct tp_sweep *sweep, struct tp_names *names);

// Whether --from and --to keep all of the step.
bool tp_selects_step(const struct tp_selection *selection, const struct tp_process *process,
                     const struct tp_step *step);
