// Judges each run of a workload against the last accepted level. docs/history.md gives the rules.
#pragma once

#include "converters/compare/compare.h"

enum {
    // Fewer runs in a row that differ are odd nights, and no level.
    TP_LASTING_RUNS = 3,
};

// A comparison, cut down to what a history needs. Where kernels decide, step has only its verdict and its
// change: that of the slowest kernel that fails, or else of all together. So it is where the whole job
// decides, with the job's change.
struct tp_reading {
    bool refused;
    bool by_step;
    struct tp_step_change step;
};

struct tp_reading tp_read_runs(const struct tp_workload *workload, struct tp_run_set before,
                               struct tp_run_set after, double threshold);

// Oldest first.
struct tp_few_runs {
    size_t indices[TP_MAX_BASELINE_RUNS];
    size_t count;
};

#define TP_RUN_SET(few) ((struct tp_run_set){(few).indices, (few).count})

// All zero for an unsound run, and for one that lacks the job that is judged.
struct tp_judgement {
    // A series is the sound runs that can be compared with each other. They count from 1.
    size_t series;
    // Empty for the first of a series.
    struct tp_few_runs baseline;
    // The run, after the earlier tries that are judged with it.
    struct tp_few_runs repeats;
    struct tp_reading reading;
    // The baseline that it leaves to the next run like it.
    struct tp_few_runs next_baseline;
    // It was the first of its series, and the later runs showed it to be an odd night.
    bool odd;
};

// One for each run, for the caller to free. All but odd depends on earlier runs alone. The workload may begin
// with runs of the branch that it goes by. If those are that branch's baseline, inherited is their number.
struct tp_judgement *tp_judge_runs(const struct tp_workload *workload, size_t inherited, double threshold);
// What the last sound run before end left. Empty if there is none.
struct tp_few_runs tp_last_baseline(const struct tp_judgement *judgements, size_t end);

static inline bool tp_has_steps(const struct tp_workload *workload, size_t run)
{
    return workload->runs[run].steps.profile.has_steps;
}

static inline struct tp_run_set tp_one_run(const size_t *run)
{
    return (struct tp_run_set){run, 1};
}
