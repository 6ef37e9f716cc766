// The periods that a page's timelines show.
#pragma once

#include "converters/trace/contents.h"

enum {
    TP_SHOWN_PERIODS = 2,
};

struct tp_shown_period {
    // "typical", "slowest" or "start".
    const char *kind;
    // NULL for the start.
    const struct tp_step *step;
    // Wall-clock times.
    int64_t start_ns;
    int64_t end_ns;
};

// Returns how many. Only a step that was recorded whole can be shown.
size_t tp_choose_shown_periods(const struct tp_trace *trace, const struct tp_process *process,
                               struct tp_shown_period periods[TP_SHOWN_PERIODS]);
