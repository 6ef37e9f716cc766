// Bounds the rate of step marks between windows. A server's 50 million steps a day would otherwise be most of
// its trace. While the allowance is spent, the last few steps wait in a ring, and those that leave it are
// only counted. So a slow step can still be written, with its start.
#pragma once

#include "agent/writer/flight/slow_rule.h"

// Writes the mark, now or later, or counts it as omitted.
void tp_marks_add(const struct tp_step_record *mark, const struct tp_mark_verdict *verdict,
                  bool is_between_windows);
// Writes what waits if it has waited long, or in any case if the process ends.
void tp_marks_release(uint64_t now_ns, bool process_ends);
