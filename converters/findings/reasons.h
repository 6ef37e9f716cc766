// Says why a rank is late, by setting its ledger beside its peer's. One thread at a time.
#pragma once

#include "converters/findings/finding.h"
#include "converters/query/lateness.h"

// Such as "rank 1 on node7 holds the others for 80 ms a step: host code in next_batch (ranks.py:14)". Its
// kind is "more_work", "slower_kernels", "clock", "shared_gpu", or one of tp_cause_names. names is the
// summary's.
struct tp_finding tp_explain_lateness(struct tp_names *names, const struct tp_late_rank *rank);
