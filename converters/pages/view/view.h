// The page of one run. shown.c chooses the processes and steps that it draws, timeline.c gathers their
// events, steps.c writes the steps' times, and data.c writes all else.
#pragma once

#include "converters/collect/step_time.h"
#include "converters/kernel/input.h"
#include "converters/pages/shared/page.h"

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
    // The selected steps whose time is known, in order, on the leader's busiest GPU, as the report times
    // them.
    TP_ARRAY(struct tp_shown_step) steps;
};

// It takes a pass over the leader.
struct tp_shown tp_choose_shown(const struct tp_kernel_input *input);
void tp_shown_release(struct tp_shown *shown);

// Adds the leader's "steps", and the "stride": how many each stands for.
void tp_write_step_bars(struct tp_json *json, const struct tp_shown *shown);
// Adds "sizes": the time of each kind's steps by their size.
void tp_write_step_sizes(struct tp_json *json, const struct tp_kind_profiles *kinds);

// Adds the "tail": the slow steps by cause.
void tp_write_slow_causes(struct tp_json *json, const struct tp_tail_profile *tail,
                          const struct tp_shown *shown);

// Adds the "timelines" of a typical step and of the slowest, or without steps of the start of the run, and
// the "events" that say what their slices are. tracks is as for tp_write_flame.
void tp_write_timelines(struct tp_json *json, const struct tp_kernel_input *input,
                        const struct tp_shown *shown, const struct tp_map *tracks);

// Prints the cause and returns false on failure.
bool tp_write_view_page(const char *path, const struct tp_kernel_input *input);
