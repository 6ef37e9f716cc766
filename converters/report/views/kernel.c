// By kernel. These rows are in every report's JSON, and under a budget they alone have ranges.
#include "converters/report/view.h"

static struct tp_errors errors_of(const struct tp_report *report, const struct tp_row *kernel,
                                  const struct tp_measures *own)
{
    // A share errs by as much as the kernel's time differs from that share of the total, window by window.
    double share = kernel->sum.ns / report->estimated_ns;
    double variance =
        own->variance - 2 * share * own->covariance + share * share * report->variation.variance;
    struct tp_errors errors = {tp_error_of(own->variance), NAN};
    if (isfinite(variance) && !isnan(report->variation.covariance))
        errors.share = fmin(1, tp_error_of(fmax(0, variance)) / report->estimated_ns);
    return errors;
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    const struct tp_summary *summary = report->summary;
    TP_SCOPED(tp_table) variances = tp_query(summary, TP_VARIANCE_ROWS, TP_BY(kernel), TP_IN_ANY_STAGE);
    TP_SCOPED(tp_table) in_steps = tp_query_kind(summary, TP_KERNEL_ROWS, TP_BY(kernel), NULL);
    TP_EACH(row, report->kernels.rows) {
        if (!tp_sheet_top_row(sheet, row->sum.ns))
            continue;
        const struct tp_row *own = tp_table_find(&variances, &row->key);
        struct tp_errors errors = errors_of(report, row, own ? &own->sum : &(struct tp_measures){0});
        tp_sheet_kernel(sheet, "Kernel", "name", row->key.kernel);
        tp_run_cells(sheet, report, row, report->sampled ? &errors : NULL);
        double each =
            in_steps.steps > 0 ? tp_table_row(&in_steps, &row->key)->sum.count / in_steps.steps : NAN;
        tp_sheet_figure(sheet, report->one_kind && !isnan(each) ? "In a step" : NULL, "runs_per_step", each,
                        isnan(each) ? "" : tp_count_phrase(each));
    }
}

const struct tp_view tp_view_kernel = {.describe = describe, .of_runs = true};
