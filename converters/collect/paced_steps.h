// Puts a run's steps on a host of one speed, which is that of its mean step. Two runs often have a size at
// different times, so its steps can differ by the host even where the runs as a whole do not.
#pragma once

#include "converters/collect/step_series.h"

// Changes the times of the series to those, sets its next_blocks, and adds its steps to rows.
void tp_pace_steps(tp_step_series *series, const struct tp_host_pace *pace, const struct tp_step_loads *loads,
                   struct tp_table *rows);
