// Writes launches and kernel runs, and follows each launch until its runs have arrived, so that the trace can
// say which launches are closed and how many runs never came.
#pragma once

#include "agent/core/channel/records.h"

void tp_runs_add_launch(const struct tp_launch_record *record);
void tp_runs_add_run(const struct tp_gpu_event *run);
bool tp_runs_has_launch(uint32_t correlation);

// Before a frame is encoded: closes the launches whose runs can no longer come, at the process's end all of
// them.
void tp_runs_finish_frame(bool process_ends);
// At the start of a segment.
void tp_runs_carry_open_launches(void);
void tp_runs_fill_totals(Tpagent__Totals *totals, bool process_ends);
void tp_runs_mark(void);

// CUPTI was detached at that time, and all its records have been read. Missing runs are counted.
void tp_runs_give_up_before(uint64_t time_ns);
