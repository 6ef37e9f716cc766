// A set of periods of the host's time, such as those in which recording was off. Zeroed, it is empty. Memory
// is bounded: once it is full, its last period grows over all that are added.
#pragma once

#include "converters/util/base.h"
#include "proto/trace.pb-c.h"

struct tp_period {
    uint64_t start_ns;
    uint64_t end_ns;
};

struct tp_periods {
    // In order, and apart. The last ends at UINT64_MAX while it is open.
    TP_ARRAY(struct tp_period) list;
    // The time of those that tp_periods_keep_longest dropped.
    uint64_t dropped_ns;
};

// Periods must come roughly in order: one that is early is joined with all that follow it.
void tp_periods_add(struct tp_periods *periods, uint64_t start_ns, uint64_t end_ns);
// Call before adding to periods that must not grow. Once they are full, it drops the shorter half.
void tp_periods_keep_longest(struct tp_periods *periods);
// Opens or closes the last period. Repeating the change that is in force has no effect.
void tp_periods_switch(struct tp_periods *periods, uint64_t time_ns, bool on);
// Applies the frame's changes of state to the periods in which recording was off.
void tp_periods_note_unseen(struct tp_periods *unseen, const Tpagent__Frame *frame);
// The same time in two parts: between windows, and with recording off for any other reason.
void tp_periods_note_rests(struct tp_periods *between_windows, struct tp_periods *paused,
                           const Tpagent__Frame *frame);
// The first period that ends after start_ns, if it begins before end_ns. Otherwise NULL.
const struct tp_period *tp_periods_meeting(const struct tp_periods *periods, uint64_t start_ns,
                                           uint64_t end_ns);
// How much of the time from start_ns to end_ns lies in them.
uint64_t tp_periods_time(const struct tp_periods *periods, uint64_t start_ns, uint64_t end_ns);
