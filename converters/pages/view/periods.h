// The steps of a page's leading process, timed as the report times them, and those that its timelines show.
#pragma once

#include "converters/collect/step_time.h"
#include "converters/trace/trace.h"

enum {
    TP_SHOWN_PERIODS = 2,
};

struct tp_shown_step {
    const struct tp_step *step;
    struct tp_step_time time;
    uint32_t device;
    // When it began on that GPU.
    uint64_t start_ns;
};

struct tp_shown_steps {
    // The selected steps whose time is known, in order, on the process's busiest GPU.
    TP_ARRAY(struct tp_shown_step) list;
};

struct tp_wall_period {
    int64_t start_ns;
    int64_t end_ns;
};

struct tp_shown_period {
    // "typical", "slowest" or "start".
    const char *kind;
    // NULL for the start.
    const struct tp_shown_step *step;
    // The host launches a step before the GPU runs it.
    struct tp_wall_period host;
    struct tp_wall_period gpu;
};

// It takes a pass over the process. The caller frees list.items.
struct tp_shown_steps tp_time_shown_steps(const struct tp_trace *trace, const struct tp_process *process);
// Returns how many. Only a step that has a ledger can be shown.
size_t tp_choose_shown_periods(const struct tp_shown_steps *steps, const struct tp_process *process,
                               struct tp_shown_period periods[TP_SHOWN_PERIODS]);
