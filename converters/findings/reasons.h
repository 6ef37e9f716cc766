// Says why a rank is late, by setting its ledger beside its peer's. One thread at a time.
#pragma once

#include "converters/query/lateness.h"

struct tp_reason {
    // For JSON: "more_work", "slower_kernels", "clock", "shared_gpu", or one of tp_cause_names.
    const char *kind;
    // Such as "rank 1 on node7 holds the others for 80 ms a step: host code in next_batch (ranks.py:14)". The
    // caller frees it.
    char *sentence;
    // The place to look at, or NULL.
    const struct tp_call *stack;
};

// names is that of the summary.
struct tp_reason tp_explain_lateness(struct tp_names *names, const struct tp_late_rank *late);
