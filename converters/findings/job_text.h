// Puts the rows of a whole job, and of its slow steps, into words. The results are plain, temporary text.
#pragma once

#include "converters/query/whole_job.h"

// Such as "start-up" and "no work".
extern const char *const tp_part_titles[TP_PARTS];

// The cause without its place, such as "imports" or "garbage collection". It is one of a fixed set, which
// holds none of the user's text. NULL for time that is just its part's.
const char *tp_job_cause_title(const struct tp_key *key);
// With its place, as in "imports, in main (train.py:8)".
const char *tp_job_cause_text(const struct tp_key *key);
// "every 50 steps" or "every 10.0 s". NULL if it is not periodic.
const char *tp_period_text(const struct tp_tail_cause *cause);
// "Rank 2 on node7 stalled first in 5 of 6". NULL without several ranks.
const char *tp_first_rank_text(const struct tp_tail_cause *cause);
// What ended the attempt before it, and the time lost. number counts from 1.
const char *tp_restart_text(const struct tp_restart *restart, size_t number);
// "The job took 41.2 s, with a goodput of 12.5%: start-up 8.46 s, ...".
const char *tp_whole_job_text(const struct tp_whole_job *job);
