// Bounds the rate of step marks between windows. A server's 50 million steps a day would otherwise be most of
// its trace. While the allowance is spent, the last few steps wait in a ring, and those that leave it are
// only counted. So a slow step can still be written, with its start.
#pragma once

#include "agent/writer/flight/slow_rule.h"

// Writes the mark, now or later, or counts it as omitted.
void tp_marks_add(const struct tp_step_record *mark, const struct tp_mark_verdict *verdict,
                  bool is_between_windows);
// Writes the count of omitted marks now and then, and the ring once the steps have stopped.
void tp_marks_release(uint64_t now_ns, bool process_ends);
