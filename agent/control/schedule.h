// When to record under TPAGENT_EVERY, and after a dormant start. These are pure functions.
//
// The wall clock is cut into slots, each with one window at a place that follows from the job's name. So
// ranks agree on it without talking. A window opens and closes at the end of a step where steps are marked.
// Elsewhere it lasts until the program's launches have come round a few times.
#pragma once

#include "agent/control/shift.h"
#include "agent/core/channel/records.h"
#include "agent/core/recurrence.h"

struct tp_schedule_inputs {
    uint64_t now_ns;
    uint64_t wall_ns;
    struct tp_step_count steps;
    // As tp_step_clock_pieces.
    uint32_t pieces;
    // A thread is held at the end of the step that was asked for.
    bool holds_step;
    // Of the open window.
    struct tp_recurrence recurrence;
    uint64_t launch_ns;
    uint64_t new_code_ns;
    bool server_is_starting;
    uint64_t requested_until_ns;
    bool suspects_stall;
    uint32_t detaches;
};

enum tp_schedule_phase {
    TP_SCHEDULE_RESTING,
    // The sources are to be prepared, and tp_schedule_prepared called.
    TP_SCHEDULE_PREPARING,
    TP_SCHEDULE_OPENING,
    TP_SCHEDULE_OPEN,
};

struct tp_schedule {
    // 0 for a dormant agent, which records whenever it is not paused.
    uint64_t every_ns;
    uint64_t seed;
    enum tp_schedule_phase phase;
    Tpagent__WindowCause cause;
    struct tp_budget_window window;
    // The step at whose end the thread is to be held, or 0.
    uint64_t held_step;
    // Of the open window, or 0 if it goes by time.
    uint32_t steps;
    uint64_t deadline_ns;
    // The step before which it does not close, if steps go on.
    uint64_t last_step;
    // Of the last window that went by time.
    uint64_t length_ns;

    uint64_t due_wall_ns;
    uint64_t rest_ns, rest_step;
    uint64_t served_until_ns;
    // The start-up's first launch and step, and the step at which it last had new code.
    uint64_t first_launch_ns, first_step_ns, seen_code_ns, seen_code_step;
    struct tp_shift shift;
    uint64_t batch_wall_ns;
    // Until when the windows that were opened for each cause have used up its allowance.
    uint64_t shifts_spent_ns, silences_spent_ns;
};

struct tp_schedule tp_schedule_new(uint64_t every_ns, uint64_t seed, bool records_start_up);
// Whether records should be on now. Brings wake_ns forward to the next change.
bool tp_schedule_is_open(struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs,
                         uint64_t *wake_ns);
void tp_schedule_prepared(struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs);
// For a time in which something else forbids recording.
void tp_schedule_rest(struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs);
