// Joins what each GPU's steps would gain without a cost into what the job's step would.
#pragma once

#include "converters/profile/summary.h"

struct tp_stepping_gpu {
    const struct tp_process_summary *process;
    uint32_t device;
    // Those that its rows hold, or 0 for a whole run.
    double steps;
    // Of its mean step.
    double step_ns;
    double communication_ns;
};

// Declare it TP_FREED.
typedef TP_ARRAY(struct tp_stepping_gpu) tp_stepping_gpus;

// One row for each fix, for a step of that kind (as tp_is_of_kind takes it). Reorders gpus.
struct tp_table tp_job_savings(struct tp_names *names, tp_stepping_gpus *gpus, const char *kind);
