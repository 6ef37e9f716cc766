// Every second of a job, from its first process's start to its last one's end, by part and cause. With
// several ranks each figure is their mean, so the parts add up to the wall time. The result points into the
// summary.
#pragma once

#include "converters/query/tail.h"

struct tp_restart {
    // The process of the attempt before it that failed first, or NULL if all ended well.
    const struct tp_process_summary *failed;
    // Since the job's start: when that attempt made its last step, or ended without one.
    double at_ns;
    // From then to the next attempt's first steady step, or to its end without one.
    double lost_ns;
    // The part of that in which neither attempt ran.
    double down_ns;
    // From the last checkpoint to that last step. The job presumably does this again. NAN if none was seen.
    double unsaved_ns;
};

struct tp_whole_job {
    // False under a selection, and for a summary from before jobs had parts. All else is then 0.
    bool is_known;
    // Otherwise the job is known only from the moment at which CUDA started.
    bool knows_beginning;
    double wall_ns;
    // By enum tp_part.
    double ns[TP_PARTS];
    // The parts of the wall time of which nothing is known, and which are estimated.
    double unrecorded_ns;
    double estimated_ns;
    // The share of the recorded time that was steps. NAN if no steps were found.
    double goodput;
    // The most processes that made steps at once.
    size_t workers;
    // As TP_JOB_ROWS, the longest first.
    struct tp_table rows;
    TP_ARRAY(struct tp_restart) restarts;
    struct tp_tail_profile tail;
};

// The parts in the order in which outputs list them.
extern const enum tp_part tp_listed_parts[TP_PARTS];

struct tp_whole_job tp_summary_whole_job(const struct tp_summary *summary);
void tp_whole_job_release(struct tp_whole_job *job);
