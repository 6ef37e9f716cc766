// The state in force, and what the program's threads therefore do with a launch or an NVTX call.
// Set by the control thread, read by all.
#pragma once

#include "agent/core/channel/records.h"

enum tp_mode {
    // NVTX can start before CUDA does.
    TP_MODE_NOT_STARTED,
    TP_MODE_RECORD,
    // Kernel records are on, or being switched, but these launches are not to be recorded.
    TP_MODE_EDGE,
    // Launches are only counted.
    TP_MODE_COUNT,
    // Between budget windows.
    TP_MODE_IGNORE,
    // For good: in a forked child, or after a failed start.
    TP_MODE_OFF,
};

// The mode, and above it a count of changes: equal words before and after a call mean that none fell within
// it.
extern _Atomic uint32_t tp_current_mode;
// How often recording has begun or ended, so it is odd while recording.
extern _Atomic uint32_t tp_current_edges;
// A packed tp_budget_window.
extern _Atomic uint64_t tp_current_window;

static inline uint32_t tp_mode_word(void)
{
    // Pairs with tp_mode_set: a thread that sees a window open also sees its number and weight.
    return tp_load_acquire(&tp_current_mode);
}

static inline enum tp_mode tp_mode_of(uint32_t word)
{
    return (enum tp_mode)(word & 7);
}

static inline uint32_t tp_recording_edges(void)
{
    return tp_load_relaxed(&tp_current_edges);
}

static inline struct tp_budget_window tp_window_now(void)
{
    struct tp_budget_window window;
    memcpy(&window, &(uint64_t){tp_load_relaxed(&tp_current_window)}, sizeof window);
    return window;
}

#define TP_STATE(name) TPAGENT__STATE__STATE_##name

struct tp_coverage {
    Tpagent__State state;
    uint64_t recording_ns;
    uint64_t elapsed_ns;
    uint32_t windows;
};

// The state, and the time spent recording until now.
struct tp_coverage tp_coverage(void);

// Tells the writer too.
void tp_state_announce(Tpagent__State state, uint64_t time_ns);
void tp_mode_set(enum tp_mode mode);
void tp_window_set(struct tp_budget_window window);
