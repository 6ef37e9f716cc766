// One pass over a process, for all that its steps are told from. It joins runs with launches only until its
// sample is full, and then reads little more than the launches. It prints nothing and counts nothing.
#pragma once

#include "converters/steps/marks.h"
#include "converters/trace/join.h"

enum {
    TP_SURVEYED_OPTIMIZERS = 4,
};

struct tp_survey {
    // Set by the caller. The glob of the NVTX ranges that are steps, or NULL to go by the agent's marks.
    const char *glob;
    // Set by the caller. Of replays only the marks count, and of kernel launches nothing.
    bool marks_only;
    // Set by the caller. How many launches to pass over before the sample begins.
    uint64_t passed_over;
    // Set by the caller, only with marks_only. If not NULL, the state with which tp_weighing shares the pass.
    struct tp_life *weighing;

    // The trace reaches back to the process's start.
    bool from_start;
    struct tp_launch_sample sample;
    // The launches in all, and those from the first delimiter to the last.
    uint64_t launches;
    uint64_t delimited_launches;
    // The sample ended before the launches did.
    bool is_long;

    struct tp_step_cutter repeated;
    struct tp_step_list named;
    struct tp_marked_steps marked;
    struct {
        uint64_t key;
        struct tp_step_list list;
    } optimizers[TP_SURVEYED_OPTIMIZERS];

    // When the program loaded code, autotuned or captured.
    struct tp_periods preparations;
    // When steps could not be told apart: recording was off, or launches were lost.
    struct tp_periods paused;
    struct tp_periods damaged;
    // When runs are missing, though steps can be timed.
    struct tp_periods between_windows;
    struct tp_periods lossy;
    struct tp_periods with_operators;

    // PyTorch runs a backward pass on threads that have no Python stack, while the thread that asked for it
    // waits. These are the user's frames in its samples, from names. With several, any may be the one.
    const struct tp_call *backward_caller;
    bool has_several_callers;
    struct tp_names *names;

    // The rest serves the pass. The consumer loses the callbacks that fill the sample, once that is full.
    struct tp_consumer consumer;
    bool sampling;
    uint64_t first_delimiter;
    // Of the last frame and the one before it.
    uint64_t frame_ns[2];
    uint64_t lost_launches;
    uint64_t lost_runs;
    bool after_damage;
    TP_ARRAY(uint64_t) unsorted_preparations;
    // The segment's latest stack that waited for a backward pass.
    const struct tp_stack *last_waiting;
};

void tp_survey_process(struct tp_survey *survey, struct tp_process *process);
void tp_survey_release(struct tp_survey *survey);
