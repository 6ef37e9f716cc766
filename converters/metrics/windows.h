// Under TPAGENT_EVERY most counters stand still between windows, which may come days apart. This keeps what
// the latest windows saw, for gauges, and estimates the GPU's time as the process goes on.
#pragma once

#include "converters/metrics/state.h"
#include "converters/trace/trace.h"

// The time of the kernels that ran between windows since the last call. Comes before the bookmarks move.
// counted_ns is all such time that the process's counter has so far.
double tp_estimate_between_windows(struct tp_trace *trace, const struct tp_process *process,
                                   double counted_ns, struct tp_latest_windows *latest);

// Adds what the counters gained in this call to the window that the totals name.
void tp_count_in_window(struct tp_latest_windows *latest, const Tpagent__Totals *totals,
                        const double before[TP_COUNTERS], const double after[TP_COUNTERS]);
