#include "converters/findings/kernel_costs.h"

#include "converters/knowledge/naming.h"

static bool is_looked_at(const struct tp_explanation *explanation, enum tp_side side,
                         const struct tp_process_summary *process)
{
    return !explanation->processes[side] || explanation->processes[side] == process;
}

// What a side's rows of operators hold, over all its processes.
struct coverage {
    double steps;
    double runs;
    bool warm_up;
};

static struct coverage coverage_of(const struct tp_explanation *explanation, enum tp_side side)
{
    const struct tp_summary *summary = &explanation->runs[side]->summary;
    struct coverage coverage = {0};
    for (size_t i = 0; i < summary->processes.count; i++) {
        const struct tp_operator_coverage *operators = &summary->processes.items[i]->operators;
        if (!is_looked_at(explanation, side, summary->processes.items[i]))
            continue;
        struct tp_summary alone = tp_summary_of(summary->names, &summary->processes.items[i]);
        coverage.steps += operators->steps;
        coverage.runs += tp_query_total(&alone, TP_OPERATOR_ROWS, TP_IN_ANY_STAGE).count;
        coverage.warm_up |= operators->warm_up;
    }
    return coverage;
}

bool tp_have_operators(const struct tp_explanation *explanation)
{
    struct coverage before = coverage_of(explanation, TP_BEFORE);
    struct coverage after = coverage_of(explanation, TP_AFTER);
    return before.runs > 0 && after.runs > 0 && before.warm_up == after.warm_up &&
           (!explanation->by_step || (before.steps > 0 && after.steps > 0));
}

// What turns the sum of a side's steady kernel rows into a step's, or a unit of work's.
static double row_scale(const struct tp_explanation *explanation, enum tp_side side)
{
    const struct tp_workload_run *run = explanation->runs[side];
    if (!explanation->by_step)
        return 1 / run->divisor;
    double share =
        (double)explanation->profiles[side]->steady_steps / (double)run->steps.profile.steady_steps;
    return run->steps.scale / (run->steps.covered * share);
}

static void add_kernel_rows(struct tp_table *table, const struct tp_explanation *explanation,
                            enum tp_side side)
{
    const struct tp_workload_run *run = explanation->runs[side];
    struct tp_row figures = {0};
    for (const struct tp_kernel_figures *kernel = run->kernels; kernel < run->kernels + run->kernel_count;
         kernel++) {
        for (size_t i = 0; i < kernel->row_count; i++) {
            const struct tp_kernel_row *row = &run->rows[kernel->first_row + i];
            if (!is_looked_at(explanation, side, row->process))
                continue;
            tp_unpack_kernel_row(row, &figures);
            tp_table_add(table, &(struct tp_key){.stack = figures.key.stack, .kernel = kernel->name},
                         &figures);
        }
    }
    tp_stats_release(&figures.stats);
    tp_table_scale(table, row_scale(explanation, side));
}

static void add_operator_rows(struct tp_table *table, const struct tp_explanation *explanation,
                              enum tp_side side)
{
    const struct tp_workload_run *run = explanation->runs[side];
    struct coverage coverage = coverage_of(explanation, side);
    // Without steps, the rows are a sample of the run.
    double scale =
        explanation->by_step ? run->steps.scale / coverage.steps : run->total.count / coverage.runs;
    TP_EACH(process, run->summary.processes)
        if (is_looked_at(explanation, side, *process))
            tp_add_rows(table, *process, TP_OPERATOR_ROWS, TP_BY_ALL, TP_IN_ANY_STAGE);
    tp_table_scale(table, scale);
}

struct tp_costs tp_kernel_costs(const struct tp_explanation *explanation, bool with_operators)
{
    struct tp_costs costs = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        const struct tp_workload_run *run = explanation->runs[side];
        struct tp_map kernels = {0};
        for (size_t i = 0; i < run->kernel_count; i++)
            tp_map_put(&kernels, (const void *)&run->kernels[i].name, sizeof(char *))->value =
                &run->kernels[i];
        struct tp_table table = {0};
        (with_operators ? add_operator_rows : add_kernel_rows)(&table, explanation, side);
        for (size_t i = 0; i < table.rows.count; i++) {
            const struct tp_row *row = &table.rows.items[i];
            const struct tp_kernel_figures *kernel =
                tp_map_get(&kernels, (const void *)&row->key.kernel, sizeof(char *));
            if (row->key.kernel && !tp_is_communication_kernel(row->key.kernel))
                TP_PUSH(costs.rows, (struct tp_cost){.key = row->key,
                                                     .figures = row->sum,
                                                     .track = kernel ? kernel->track : SIZE_MAX,
                                                     .side = side});
        }
        tp_table_release(&table);
        tp_map_release(&kernels);
    }
    return costs;
}
