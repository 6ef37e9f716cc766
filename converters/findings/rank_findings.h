// Findings about the ranks of a job.
#pragma once

#include "converters/findings/explanation.h"

// If a rank that is late in the slower run explains why the others communicate longer, adds that finding, and
// returns true with that rank's process in each run.
bool tp_find_late_rank(struct tp_explanation *explanation, double effect_ns,
                       struct tp_process_summary *processes[2]);
