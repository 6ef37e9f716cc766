// One pass over a process, for all that its steps are told from. It joins runs with launches only until its
// sample is full, and then reads little more than the launches. It prints nothing and counts nothing.
#pragma once

#include "common/step_count.h"
#include "converters/steps/cutter.h"
#include "converters/steps/marks.h"
#include "converters/trace/join.h"

// A frame lists loads, launches and captures apart, so their times are sorted before they become periods.
struct tp_moments {
    struct tp_periods periods;
    TP_ARRAY(uint64_t) unsorted;
};

struct tp_survey {
    // Set by the caller. The glob of the NVTX ranges that are steps, or NULL to go by the agent's marks.
    const char *glob;
    // Set by the caller. Of replays only the marks count, and of kernel launches nothing.
    bool marks_only;
    // Set by the caller, only with marks_only. If not NULL, the state with which tp_weighing shares the pass.
    struct tp_life *weighing;

    // The trace reaches back to the process's start.
    bool from_start;
    struct tp_points points;
    // The first events, and a stretch from each later part of the program. In the end, by time.
    TP_ARRAY(struct tp_event) sample;

    struct tp_cutter cutter;
    struct tp_step_list named;
    struct tp_marked_steps marked;
    struct tp_omissions omissions;
    struct tp_step_counter counter;

    // When the program compiled, autotuned or captured. Preparations also have a library's loads of kernels.
    struct tp_moments compilations;
    struct tp_moments preparations;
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

    // The rest serves the pass. The consumer reads runs only while the sample takes events.
    const struct tp_process *process;
    struct tp_consumer consumer;
    // The sample takes events until it has this many.
    size_t sample_room;
    bool has_plan;
    // Planning sorts the sample and drops events, which the tags of launches up to this one no longer match.
    size_t last_settled_tag;
    size_t tag_offset;
    // How often a new point must come to be sampled, and whether anything has come that may change the plan.
    uint64_t news_events;
    bool has_news;
    bool is_second_pass;
    // That of the last launch. A copy whose call was not observed is taken for its wait.
    uint32_t last_thread;
    // Of the last frame and the one before it.
    uint64_t frame_ns[2];
    uint64_t lost_launches;
    uint64_t lost_runs;
    bool after_damage;
    // The segment's latest stack that waited for a backward pass.
    const struct tp_stack *last_waiting;
};

void tp_survey_process(struct tp_survey *survey, struct tp_process *process);
void tp_survey_release(struct tp_survey *survey);
