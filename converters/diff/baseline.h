// Chooses the runs of a history that a run is judged against. docs/diff.md gives the rule.
#pragma once

#include "converters/diff/workload.h"

// Fills indices, oldest first, with sound and comparable runs before the one at index, and returns their
// number.
size_t tp_choose_baseline(const struct tp_workload *workload, size_t index,
                          size_t indices[TP_MAX_BASELINE_RUNS]);
