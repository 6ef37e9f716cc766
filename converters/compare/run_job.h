// What a verdict needs of one run's whole job. It is small, since a history compares each run with many
// others.
#pragma once

#include "converters/query/step_profile.h"

// All zero unless it is known.
struct tp_run_job {
    bool is_known;
    bool knows_beginning;
    // By part, of the rows that are the program's doing, and of those among them that grow with the work.
    double ns[TP_PARTS];
    double growing_ns[TP_PARTS];
    // The part of start-up that came before CUDA started.
    double before_cuda_ns;
    // All other rows, and the part of them of which nothing is known.
    double unjudged_ns;
    double unrecorded_ns;
    // The sum of the squares of the stalls' lengths, without those that come at a fixed period.
    double stall_squares;
    // The steady steps of one worker, or 0.
    double steps;
};

struct tp_run_job tp_run_job_of(const struct tp_summary *summary, const struct tp_step_profile *steps);
// For a row of the whole job. Time without work, without a recording or without a process is not.
bool tp_is_programs_doing(const struct tp_key *key);
// Start-up and shut-down do not, nor does what followed the last step and could not be told from a shut-down.
bool tp_grows_with_work(const struct tp_key *key);
