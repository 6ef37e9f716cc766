// The timed steps of one GPU, and what their order says about their mean. Neighbouring steps are often slow
// together, which makes it less certain than their spread suggests. Long steps that come at a fixed period
// make it more so.
#pragma once

#include "converters/collect/step_loads.h"

// Listed steps, in their order.
typedef TP_ARRAY(struct tp_swept_step) tp_step_series;

// Sets wander, regularity and series_error. rows are the series', from tp_file_step_load.
void tp_describe_series(const tp_step_series *series, const struct tp_step_loads *loads,
                        struct tp_table *rows, Tpagent__Steps *result);
