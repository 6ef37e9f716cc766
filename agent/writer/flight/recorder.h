// The flight recorder. Between windows, the last seconds of Python samples wait in a ring. Those of a step
// that turns out slow are written, with what the system said of the CPU, and the rest are dropped.
#pragma once

#include "agent/core/channel/records.h"

void tp_recorder_add_sample(const struct tp_sample_record *sample);
void tp_recorder_add_mark(const struct tp_step_record *mark);
// Call in each of the writer's rounds, once the records are read.
void tp_recorder_write(bool process_ends);
void tp_recorder_fill_totals(Tpagent__Totals *totals);
