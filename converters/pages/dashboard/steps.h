// The part of a workload's data that is about its step.
#pragma once

#include "converters/pages/dashboard/writer.h"

// "step": its time and ledger in each run, and the newest run's largest charges. Null if no run has steps.
void tp_write_step_trend(struct tp_workload_writer *writer, const struct tp_trend *trend);
// Adds "entries" and "findings" to the open object of a change of the step.
void tp_write_step_causes(struct tp_workload_writer *writer, const struct tp_period *period);
