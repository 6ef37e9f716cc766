// Under TPAGENT_EVERY most counters stand still between windows, which may come days apart. This keeps what
// the latest windows saw, for gauges, and estimates the GPU's time as the process goes on.
#pragma once

#include "converters/metrics/state.h"
#include "converters/trace/trace.h"

// Call once the process's new runs are counted, and before its bookmarks move. before has its counters'
// values of the last call.
void tp_count_windows(struct tp_trace *trace, const struct tp_process *process,
                      struct tp_counted_process *entry, const double before[TP_COUNTERS]);
