// The words that rows of the whole job and of its slow steps have as their activity, where no library's does.
#pragma once

#include "converters/profile/key.h"

#include <string.h>

// Recording was off, so nothing is known of that time.
#define TP_NOT_RECORDED "not recorded"
#define TP_BEFORE_CUDA "before CUDA started"
#define TP_NOT_SAMPLED "not sampled"
#define TP_BETWEEN_STEPS "between steps"
#define TP_OUTSIDE_STEPS "outside steps"
#define TP_EVALUATING "evaluating"
#define TP_HANG "a hang"
#define TP_USUAL_WORK "more of its usual work"
#define TP_LATE_GPU "the GPU ran its work late"
#define TP_NO_EVIDENCE "slow steps without evidence"
#define TP_THROTTLED "CPU throttling"
#define TP_RUNNABLE "waiting for a CPU"
#define TP_STOPPED "the process was not running"
// These come from setting processes side by side, and are never stored.
#define TP_RESTARTING "waiting for a restart"
#define TP_OTHER_PROCESSES "the job's other processes"
#define TP_BETWEEN_PROGRAMS "between the job's programs"

enum {
    // Of each group of slow steps, a profile lists this many of the latest.
    TP_LATEST_SLOW_STEPS = 16,
};

static inline bool tp_has_activity(const struct tp_key *key, const char *activity)
{
    return key->activity && strcmp(key->activity, activity) == 0;
}

// Whether a row of TP_JOB_ROWS shares out time in which steps could not be seen.
static inline bool tp_is_estimate(const struct tp_key *key)
{
    return key->inferred && !key->cause;
}

// Whether the host of such a slow step was only waiting for the GPU.
static inline bool tp_waits_for_gpu(const struct tp_key *key)
{
    return key->cause == TP_CAUSE_WAIT || key->cause == TP_CAUSE_COMPUTE ||
           key->cause == TP_CAUSE_COMMUNICATION;
}

// The key in TP_TAIL_ROWS of a row of TP_TAIL_STEP_ROWS.
static inline struct tp_key tp_tail_group_of(const struct tp_key *step)
{
    struct tp_key group = tp_key_by(step, ~(TP_BY(step) | TP_BY(step_kind) | TP_BY(start_ns)));
    group.other = group.cause == TP_CAUSE_GARBAGE_COLLECTION ? NULL : group.other;
    return group;
}
