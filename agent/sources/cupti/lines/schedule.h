// When program counters are sampled. These are pure functions: they read no clock and change nothing.
#pragma once

#include "agent/core/base.h"

// A window lasts this long after it opened or new code was loaded, and ends at the second limit in any case.
#define TP_LINE_WINDOW (2 * TP_SECOND)
#define TP_LONGEST_LINE_WINDOW (10 * TP_SECOND)
#define TP_SHORTEST_LINE_PAUSE (30 * TP_SECOND)

enum {
    // Opening and closing may hold the program up, so a pause lasts this many times as long as they took.
    TP_LINE_PAUSE_FACTOR = 100,
    // New code ends a pause, so that a short program's kernels are sampled. A program may compile for ever.
    TP_EARLY_LINE_WINDOWS = 16,
};

// A zeroed one is due.
struct tp_line_schedule {
    // 0 while no window is open.
    uint64_t opened_ns;
    uint64_t closed_ns;
    uint64_t due_ns;
    unsigned early_windows;
};

static inline bool tp_line_window_opens(struct tp_line_schedule schedule, uint64_t now_ns,
                                        uint64_t new_code_ns)
{
    return now_ns >= schedule.due_ns ||
           (new_code_ns > schedule.closed_ns && schedule.early_windows < TP_EARLY_LINE_WINDOWS);
}

static inline bool tp_line_window_closes(struct tp_line_schedule schedule, uint64_t now_ns,
                                         uint64_t new_code_ns)
{
    return now_ns >= tp_min(tp_max(schedule.opened_ns, new_code_ns) + TP_LINE_WINDOW,
                            schedule.opened_ns + TP_LONGEST_LINE_WINDOW);
}

static inline struct tp_line_schedule tp_line_window_opened(struct tp_line_schedule schedule, uint64_t now_ns)
{
    schedule.early_windows += now_ns < schedule.due_ns;
    schedule.opened_ns = now_ns;
    return schedule;
}

// switching_ns is how long it took to open and to close.
static inline struct tp_line_schedule tp_line_window_closed(struct tp_line_schedule schedule, uint64_t now_ns,
                                                            uint64_t switching_ns)
{
    // A window that was cut off at its limit has yet to see the newest code.
    bool was_cut_off = now_ns >= schedule.opened_ns + TP_LONGEST_LINE_WINDOW;
    schedule.closed_ns = was_cut_off ? now_ns - TP_LINE_WINDOW : now_ns;
    schedule.due_ns = now_ns + tp_max(TP_SHORTEST_LINE_PAUSE, TP_LINE_PAUSE_FACTOR * switching_ns);
    schedule.opened_ns = 0;
    return schedule;
}
