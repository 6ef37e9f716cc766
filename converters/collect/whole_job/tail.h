// Groups slow steps by their cause and place. Empty when zeroed. One thread at a time.
#pragma once

#include "converters/collect/whole_job/slow_cause.h"
#include "converters/profile/summary.h"

struct tp_tail {
    TP_ARRAY(struct tp_tail_group) groups;
    TP_ARRAY(struct tp_tail_step) steps;
};

// In the order of time. row has the step's dimensions and measures.
void tp_tail_add(struct tp_tail *tail, const struct tp_slow_cause *cause, const struct tp_row *step);
// Fills TP_TAIL_ROWS and TP_TAIL_STEP_ROWS.
void tp_tail_store(struct tp_tail *tail, struct tp_table tables[TP_BREAKDOWNS]);
void tp_tail_release(struct tp_tail *tail);
