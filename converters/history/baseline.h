// Chooses the runs of a history that a run is judged against. docs/diff.md gives the rule.
#pragma once

#include "converters/compare/workload.h"

// Fills indices, oldest first, with sound and comparable runs before the one at index, and returns their
// number. distances remembers comparisons between calls for one workload: start with an empty map.
size_t tp_choose_baseline(const struct tp_workload *workload, size_t index,
                          size_t indices[TP_MAX_BASELINE_RUNS], struct tp_map *distances);
// Whether two sound runs differ for a recorded reason, as runs of different programs do.
bool tp_is_other_level(const struct tp_workload *workload, size_t older, size_t newer);
