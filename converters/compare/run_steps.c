#include "converters/compare/run_steps.h"

#include "converters/profile/query.h"

#include <math.h>

// The steps that are found can be this many more or fewer than those that a label counts.
#define MISCOUNTED_STEPS 1.5

static double steady_runs(const struct tp_summary *summary, enum tp_breakdown breakdown)
{
    return tp_query_total(summary, breakdown, TP_IN_STEADY).count;
}

static double regions_per_step(const struct tp_process_summary *process)
{
    struct tp_table regions = {0};
    tp_add_rows(&regions, process, TP_REGION_ROWS, 0, TP_IN_ANY_STAGE);
    tp_table_per_step(&regions);
    double calls = regions.steps > 0 ? tp_table_total(&regions).calls : NAN;
    tp_table_release(&regions);
    return calls;
}

static void count_steps(struct tp_workload_run *run)
{
    struct tp_run_steps *steps = &run->steps;
    steps->profile = tp_summary_steps(&run->summary);
    steps->profile.has_steps &= steps->profile.steady_steps && steps->profile.mean_ns > 0;
    if (!steps->profile.has_steps)
        return;
    double runs = steady_runs(&run->summary, TP_KERNEL_ROWS);
    // Under a budget the kernels' figures are estimates for all steps, of which only some may have been seen.
    bool sampled = tp_is_windowed(steps->profile.leader->header) && steps->profile.runs > 0 && runs > 0;
    steps->covered = sampled ? runs / steps->profile.runs : (double)steps->profile.steady_steps;
    steps->replays = steady_runs(&run->summary, TP_REPLAY_ROWS) / steps->covered;
    steps->launches = (runs - steady_runs(&run->summary, TP_GRAPH_ROWS)) / steps->covered + steps->replays;
    steps->compiled_regions = regions_per_step(steps->profile.leader);
    steps->scale = 1;
}

// Of the leading process, with warm-up.
static double all_steps(const struct tp_run_steps *steps)
{
    const struct tp_step_coverage *leader = &steps->profile.leader->steps;
    return (double)leader->warm_up +
           (double)leader->steady * steps->covered / (double)steps->profile.steady_steps;
}

static bool launched_as_much(const struct tp_workload_run *a, const struct tp_workload_run *b)
{
    size_t equal = 0;
    for (size_t i = 0; i < a->kernel_count; i++)
        equal += a->kernels[i].whole_count == tp_run_figures(b, a->kernels[i].track)->whole_count;
    return 2 * equal > a->kernel_count || a->total.whole_count == b->total.whole_count;
}

// A label says how much work a run did. Without one, runs that launched as many kernels, or most kernels
// equally often, did the same, so if one has twice the steps, its loop was only cut twice as finely.
static double step_scale(const struct tp_workload_run *run, const struct tp_workload_run *newest)
{
    double counts[] = {all_steps(&run->steps), all_steps(&newest->steps)};
    double scale = counts[0] / counts[1];
    double tolerance = MISCOUNTED_STEPS / fmin(counts[0], counts[1]);
    if (run->has_work && newest->has_work) {
        scale *= newest->work / run->work;
        return fabs(scale - 1) > tolerance ? scale : 1;
    }
    double finer = round(fmax(scale, 1 / scale));
    if (finer < 2 || !launched_as_much(run, newest))
        return 1;
    return scale > 1 ? finer : 1 / finer;
}

static void divide(struct tp_kernel_figures *figures, double divisor)
{
    figures->count /= divisor;
    figures->whole_count /= divisor;
    figures->time_ns /= divisor;
    figures->by_step = true;
}

static void scale_kernels(struct tp_workload_run *run, double divisor)
{
    run->divisor *= divisor;
    run->top_time_ns /= divisor;
    divide(&run->total, divisor);
    for (size_t i = 0; i < run->kernel_count; i++)
        divide(&run->kernels[i], divisor);
}

void tp_measure_steps(struct tp_workload *workload)
{
    const struct tp_workload_run *newest = NULL;
    struct tp_workload_run *end = workload->runs + workload->run_count;
    for (struct tp_workload_run *run = workload->runs; run < end; run++) {
        count_steps(run);
        if (run->steps.profile.has_steps && (!run->problem || !newest || newest->problem))
            newest = run;
    }
    for (struct tp_workload_run *run = workload->runs; newest && run < end; run++)
        if (run->steps.profile.has_steps)
            run->steps.scale = step_scale(run, newest);
    for (struct tp_workload_run *run = workload->runs; newest && run < end; run++)
        if (run->steps.profile.has_steps && !run->has_work && workload->phases == TP_IN_STEADY)
            scale_kernels(run, run->steps.covered / run->steps.scale / newest->steps.covered);
}

void tp_scale_kernels_to_step(struct tp_workload *workload)
{
    struct tp_workload_run *end = workload->runs + workload->run_count;
    for (const struct tp_workload_run *run = workload->runs; run < end; run++)
        if (!run->problem && !(run->steps.profile.has_steps && run->total.by_step))
            return;
    for (struct tp_workload_run *run = workload->runs; run < end; run++)
        if (!run->problem)
            scale_kernels(run, run->steps.covered / run->steps.scale / run->divisor);
    workload->per_step = true;
}

size_t tp_entries_by_change(const struct tp_workload_run *before, const struct tp_workload_run *after,
                            enum tp_entry order[TP_ENTRIES])
{
    double sizes[TP_ENTRIES];
    size_t count = 0;
    for (enum tp_entry entry = 0; entry <= TP_ENTRY_IDLE; entry++) {
        if (tp_entry_ns(before, entry) <= 0 && tp_entry_ns(after, entry) <= 0)
            continue;
        sizes[entry] = fabs(tp_entry_ns(after, entry) - tp_entry_ns(before, entry));
        size_t place = count++;
        for (; place && sizes[order[place - 1]] < sizes[entry]; place--)
            order[place] = order[place - 1];
        order[place] = entry;
    }
    return count;
}

const char *tp_entry_title(enum tp_entry entry)
{
    return entry == TP_ENTRY_COPY ? "copies" : tp_entry_names[entry];
}
