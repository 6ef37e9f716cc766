// A job's slow steps by cause. Where ranks were slow together, that is one event, which belongs to the rank
// that stalled first. The result points into the summary.
#pragma once

#include "converters/profile/job.h"
#include "converters/profile/summary.h"

struct tp_tail_event {
    const struct tp_process_summary *process;
    // As in TP_TAIL_STEP_ROWS.
    struct tp_key key;
    double ns;
    double usual_ns;
    int64_t start_wall_ns;
    // The event of another rank that this one waited for or came after, or NULL.
    const struct tp_tail_event *leader;
    // How many have this one as their leader.
    size_t followers;
};

struct tp_tail_cause {
    // As in TP_TAIL_ROWS.
    struct tp_key key;
    double count;
    double ns;
    double longest_ns;
    // Its period, or 0. It is in steps if that fits, and else in time.
    uint64_t every_steps;
    double every_ns;
    // Those that are listed, by time.
    TP_ARRAY(const struct tp_tail_event *) events;
    // Of several ranks: the one that stalled first most often, and in how many of the listed events. Else
    // NULL.
    const struct tp_process_summary *first;
    size_t first_count;
};

struct tp_tail_profile {
    // The longest first.
    TP_ARRAY(struct tp_tail_cause) causes;
    // By process, as in the summary.
    TP_ARRAY(struct tp_tail_event) events;
    // Slow steps of which the agent kept no samples, to limit the rate.
    uint64_t dropped;
};

struct tp_tail_profile tp_summary_tail(const struct tp_summary *summary);
void tp_tail_profile_release(struct tp_tail_profile *tail);

// The process's TP_JOB_ROWS, with the time that it waited for another rank filed under that rank's cause. The
// caller releases it.
struct tp_table tp_job_rows_of(const struct tp_tail_profile *tail, const struct tp_process_summary *process);
