// Which processes of a trace a page draws, and the steps of their leader, timed as the report times them.
#pragma once

#include "converters/collect/step_time.h"
#include "converters/kernel/input.h"

struct tp_shown_step {
    const struct tp_step *step;
    struct tp_step_time time;
    uint32_t device;
    // When it began on that GPU.
    uint64_t start_ns;
};

struct tp_shown {
    // In the trace's order. Late ranks are always among them.
    TP_ARRAY(struct tp_process *) processes;
    // The one whose steps the report goes by, or else the first. NULL if none ran a kernel.
    struct tp_process *leader;
    // Further ones that ran kernels.
    size_t others;
    // The selected steps whose time is known, in order, on the leader's busiest GPU.
    TP_ARRAY(struct tp_shown_step) steps;
};

// It takes a pass over the leader.
struct tp_shown tp_choose_shown(const struct tp_kernel_input *input);
void tp_shown_release(struct tp_shown *shown);
