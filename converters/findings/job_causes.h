// Says what changed within a part of the whole job: its causes, each with its line.
#pragma once

#include "converters/compare/job_change.h"
#include "converters/findings/phrase.h"

struct tp_job_cause {
    // Without its place: "compiling" for all compilers together, or else as tp_job_cause_title gives it.
    const char *title;
    // A phrase with its place.
    const char *text;
    // The user's line, or NULL.
    const struct tp_call *line;
    // For the baseline's work.
    double ns[TP_SIDES];
    // Only of compiling, on the side that has more of it: each compiler by falling time.
    struct {
        struct tp_compiler_share {
            const char *name;
            double share;
        } items[8];
        size_t count;
    } compilers;
    // And the time in which the other side loaded from caches instead, or 0.
    double cache_ns;
};

typedef TP_ARRAY(struct tp_job_cause) tp_job_causes;

// Those that moved the way that the part did, the furthest first. The caller frees them.
tp_job_causes tp_explain_part(const struct tp_workload *workload, const struct tp_job_change *job,
                              enum tp_part part);
// "compiling +38.0 s (150 ms -> 38.2 s): Inductor 70%, Dynamo 30%, most in main (serve.py:8)".
const char *tp_job_cause_phrase(const struct tp_job_cause *cause);
// "The baseline loaded from a cache instead, in 1.79 s.", or NULL.
const char *tp_cache_phrase(const struct tp_job_cause *cause);
