// Cuts a process's events into steps as a plan says, in bounded memory. Start from a zeroed one, with plan,
// memory and from_start set. One thread at a time.
#pragma once

#include "converters/steps/plan.h"
#include "converters/steps/step_list.h"

enum {
    // With more threads, the one that was idle longest is taken to have ended.
    TP_LANES = 128,
};

// What one thread is doing.
struct tp_lane {
    uint32_t thread;
    // That of its last event. With an optimizer's marks, all threads share a lane.
    uint32_t stepping_thread;
    // Of the open step, or 0. It has no kind while it has been only in points without one.
    uint64_t start_ns;
    uint8_t kind;
    uint64_t openings;
    // The next opener begins a step.
    bool closed;
    // An opener has come, and the step begins with the next launch.
    bool opening;
    // It is blocked without work. That lasts until it is seen to run, at woke_ns, and is not blocked again.
    bool idle;
    uint64_t woke_ns;
    // Its last sample that was not such a wait.
    uint64_t running_ns;
    // The open step followed such a wait.
    bool has_waited;
    // The end of what it did last, and of what it did last for the open step's kind.
    uint64_t active_ns;
    uint64_t own_ns;
    // The mark that ends the step once the next is under way, or 0.
    uint64_t mark_ns;
    // How often the open step has called the model, and whether it has asked for a backward pass.
    uint32_t forward;
    bool backward;
    const struct tp_point *last_call;
};

struct tp_cut_step {
    struct tp_step step;
    bool has_waited;
};

struct tp_cutter {
    struct tp_plan plan;
    // For the names of kinds.
    struct tp_arena *memory;
    // The events begin where the program does, and not within a step.
    bool from_start;
    // Complete after tp_cutter_finish, and then the caller's. A kind's steady_count holds only its steps that
    // began and were not seen to end.
    struct tp_step_list list;

    // Each thread hands its events in batches, so they wait here for those that came before them. So do
    // steps.
    TP_ARRAY(struct tp_event) launches;
    TP_ARRAY(struct tp_event) others;
    TP_ARRAY(struct tp_cut_step) steps;
    struct tp_lane lanes[TP_LANES];
    size_t lane_count;
    struct tp_lane *last_lane;
    // The end of the latest step of any thread, and the last time at which one was seen without work.
    uint64_t busy_ns;
    uint64_t blocked_ns;
};

void tp_cutter_add(struct tp_cutter *cutter, const struct tp_event *event);
// Nothing may be added afterwards.
void tp_cutter_finish(struct tp_cutter *cutter);
// By time, and in one pass if they are in order already.
void tp_sort_events(struct tp_event *events, size_t count);
