// The settings of a job, over those of its processes that ran kernels. One thread at a time.
#pragma once

#include "converters/knowledge/settings.h"
#include "converters/profile/summary.h"

struct tp_job_setting {
    // NULL if no process observed it, or if they disagree and none has a slow value.
    const char *value;
    // The processes with that value, and all that observed one.
    size_t processes;
    size_t observers;
};

// A job goes at the pace of its slowest rank, so a value that the rule knows as slow wins.
struct tp_job_setting tp_job_setting(const struct tp_summary *summary, const struct tp_setting_rule *rule);
