#include "converters/pages/dashboard/verdicts.h"

#include "converters/history/baseline.h"

static void correct_kernels(struct tp_trend *kernels, size_t run, const struct tp_comparison *comparison)
{
    for (size_t i = 0; i < comparison->changes.count; i++) {
        const struct tp_change *judged = &comparison->changes.items[i];
        const struct tp_trend *trend = &kernels[judged->track];
        for (size_t k = 0; k < trend->periods.count; k++) {
            struct tp_period *period = &trend->periods.items[k];
            if (period->first == run && !period->gradual && period->change.kind == judged->kind) {
                period->change.regression = judged->regression;
                period->change.counterpart = judged->counterpart;
            }
        }
    }
}

static void defer_to_step(struct tp_trend *trend, const struct tp_run_verdict *verdicts)
{
    for (size_t i = 0; i < trend->periods.count; i++)
        trend->periods.items[i].change.regression &= !verdicts[trend->periods.items[i].first].by_step;
}

struct tp_run_verdict *tp_judge_runs(const struct tp_workload *workload, struct tp_trend *kernels,
                                     struct tp_trend *total, double threshold)
{
    struct tp_run_verdict *verdicts = tp_alloc(workload->run_count, sizeof *verdicts);
    struct tp_map distances = {0};
    for (size_t run = 0; run < workload->run_count; run++) {
        size_t indices[TP_MAX_BASELINE_RUNS];
        struct tp_run_set baseline = {indices, workload->runs[run].problem
                                                   ? 0
                                                   : tp_choose_baseline(workload, run, indices, &distances)};
        if (!baseline.count)
            continue;
        struct tp_comparison comparison = tp_compare(workload, baseline, run, threshold);
        const struct tp_change *whole = comparison.by_step ? &comparison.step.change : &comparison.total;
        verdicts[run] = (struct tp_run_verdict){.judged = true,
                                                .regression = comparison.verdict == TP_VERDICT_REGRESSION,
                                                .kind = whole->kind,
                                                .relative = whole->relative,
                                                .by_step = comparison.by_step,
                                                .step = comparison.step};
        correct_kernels(kernels, run, &comparison);
        tp_comparison_release(&comparison);
    }
    for (size_t track = 0; track < workload->track_count; track++)
        defer_to_step(&kernels[track], verdicts);
    defer_to_step(total, verdicts);
    tp_map_release(&distances);
    return verdicts;
}
