// Puts runs of different lengths on one scale. A step's figures are scaled to the work that a step of the
// newest run does, and the kernels' sums are divided by the units of work in their run.
#include "converters/compare/matched_steps.h"

struct tp_table tp_scaled_rows(const struct tp_workload_run *run, const struct tp_process_summary *only,
                               enum tp_breakdown breakdown, uint64_t dimensions, unsigned stages,
                               enum tp_row_unit unit)
{
    bool by_step = unit != TP_PER_UNIT_OF_WORK;
    bool main_alone = unit == TP_PER_STEP && stages == TP_IN_STEADY && run->steps.main_covered > 0;
    struct tp_table rows = {0};
    TP_EACH(process, run->summary.processes) {
        if (only && *process != only)
            continue;
        if (main_alone)
            tp_add_kind_rows(&rows, *process, breakdown, dimensions, NULL);
        else
            tp_add_rows(&rows, *process, breakdown, dimensions, stages);
    }
    // Rows of operators are of a few steps, which they count themselves. Without steps they are a sample.
    if (breakdown == TP_OPERATOR_ROWS || breakdown == TP_REGION_ROWS) {
        rows.steps = by_step ? rows.steps / run->steps.scale : tp_table_total(&rows).count / run->total.count;
    } else {
        double share = only ? (double)only->steps.steady / (double)run->steps.profile.steady_steps : 1;
        double covered = main_alone ? run->steps.main_covered : run->steps.covered;
        rows.steps = by_step ? share * (covered / run->steps.scale) : run->units;
    }
    tp_table_per_step(&rows);
    return rows;
}

static double runs_per_step(const struct tp_workload_run *run, enum tp_breakdown breakdown)
{
    TP_SCOPED(tp_table) rows = tp_scaled_rows(run, NULL, breakdown, 0, TP_IN_STEADY, TP_PER_STEP);
    return tp_table_total(&rows).count;
}

static void count_launches(struct tp_workload_run *run)
{
    struct tp_run_steps *steps = &run->steps;
    steps->replays = runs_per_step(run, TP_REPLAY_ROWS);
    steps->graph_runs = runs_per_step(run, TP_GRAPH_ROWS);
    steps->launches = runs_per_step(run, TP_KERNEL_ROWS) - steps->graph_runs + steps->replays;
    TP_SCOPED(tp_table)
    regions = tp_scaled_rows(run, steps->profile.leader, TP_REGION_ROWS, 0, TP_IN_ANY_STAGE, TP_PER_STEP);
    steps->compiled_regions = regions.steps > 0 ? tp_table_total(&regions).calls : NAN;
}

// Runs with and without the work beside their main loop are not alike, and some summaries cannot leave it
// out.
static bool recent_runs_have_kinds(const struct tp_workload *workload)
{
    size_t first = workload->run_count - TP_MIN(workload->run_count, (size_t)TP_MAX_BASELINE_RUNS + 1);
    TP_EACH_IN(run, workload->runs + first, workload->run_count - first)
        TP_EACH(process, run->summary.processes)
            if ((*process)->steps.steady && !(*process)->steps.n_kinds)
                return false;
    return true;
}

static void count_steps(struct tp_workload_run *run, bool by_kind)
{
    struct tp_run_steps *steps = &run->steps;
    steps->profile = tp_summary_steps(&run->summary);
    steps->profile.has_steps &= steps->profile.steady_steps && steps->profile.mean_ns > 0;
    if (!steps->profile.has_steps)
        return;
    steps->times = tp_run_times_of(&run->summary, &steps->profile);
    double runs = tp_kernel_total(&run->summary, TP_IN_STEADY).count;
    // Under a budget the kernels' figures are estimates for all steps, of which only some may have been seen.
    bool sampled = tp_is_windowed(steps->profile.leader->header) && steps->profile.runs > 0 && runs > 0;
    steps->covered = sampled ? runs / steps->profile.runs : (double)steps->profile.steady_steps;
    if (!by_kind)
        return;
    TP_SCOPED(tp_table) own = tp_query_kind(&run->summary, TP_KERNEL_ROWS, 0, NULL);
    steps->main_covered =
        sampled ? tp_table_total(&own).count / steps->profile.runs : steps->profile.run_steps;
}

double tp_all_steps(const struct tp_workload_run *run)
{
    const Tpagent__Steps *leader = &run->steps.profile.leader->steps;
    return fmax((double)leader->warm_up +
                    (double)leader->steady * run->steps.covered / (double)run->steps.profile.steady_steps,
                1);
}

// What is left between steps of several matched sizes is chance, and no reason to scale a ledger.
static double step_scale(const struct tp_workload_run *run, const struct tp_workload_run *newest)
{
    struct tp_load_match match;
    TP_FREED tp_matched_groups matched =
        tp_match_steps(&match, (const struct tp_workload_run *[]){run, newest});
    return match.division == TP_BY_MARKED_SIZE && matched.count > 1 ? 1 : match.scale;
}

static void divide(struct tp_kernel_figures *figures, double units)
{
    figures->count /= units;
    figures->whole_count /= figures->beside ? 1 : units;
    figures->time_ns /= units;
    figures->per_run_ns = figures->count > 0 ? figures->time_ns / figures->count : 0;
}

void tp_workload_measure(struct tp_workload *workload, enum tp_judge judge, bool per_step)
{
    struct tp_workload_run *newest = NULL, *end = workload->runs + workload->run_count;
    workload->judge = judge;
    workload->per_step = per_step && judge == TP_JUDGE_STEP;
    bool by_kind = recent_runs_have_kinds(workload);
    for (struct tp_workload_run *run = workload->runs; judge != TP_JUDGE_KERNELS && run < end; run++) {
        count_steps(run, by_kind);
        run->job = tp_run_job_of(&run->summary, &run->steps.profile);
    }
    tp_sum_kernels(workload);
    tp_match_kernels(workload);
    for (struct tp_workload_run *run = workload->runs; judge != TP_JUDGE_KERNELS && run < end; run++) {
        run->in_steps = run->steps.profile.has_steps && !run->has_work && workload->phases == TP_IN_STEADY;
        workload->per_step &= run->in_steps || run->problem;
        if (run->steps.profile.has_steps && (!run->problem || !newest || newest->problem))
            newest = run;
    }
    for (struct tp_workload_run *run = workload->runs; newest && run < end; run++) {
        if (!run->steps.profile.has_steps)
            continue;
        run->steps.scale = step_scale(run, newest);
        count_launches(run);
        if (run->in_steps)
            run->units = tp_covered_steps(run) / (workload->per_step ? 1 : newest->steps.covered);
    }
    for (struct tp_workload_run *run = workload->runs; run < end; run++) {
        run->top_time_ns /= run->units;
        divide(&run->total, run->units);
        TP_EACH(kernel, run->kernels)
            divide(kernel, run->units);
    }
}

size_t tp_entries_by_change(const struct tp_workload_run *before, const struct tp_workload_run *after,
                            enum tp_entry order[TP_ENTRIES])
{
    TP_ARRAY(enum tp_entry) entries = {.items = order};
    for (enum tp_entry entry = 0; entry <= TP_ENTRY_OWN; entry++)
        if (tp_entry_ns(before, entry) > 0 || tp_entry_ns(after, entry) > 0)
            order[entries.count++] = entry;
    TP_SORT_BY(entry, entries, -fabs(tp_entry_ns(after, *entry) - tp_entry_ns(before, *entry)));
    return entries.count;
}
