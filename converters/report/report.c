#include "converters/report/report.h"

#include "converters/collect/inputs.h"
#include "converters/knowledge/short_names.h"

#include <math.h>

// Standard errors on either side of an estimate that hold the truth 95 times in 100.
#define ERRORS_IN_RANGE 2.0

const char *const tp_transfer_kind_names[TP_TRANSFER_KINDS] = {
    "other_copy", "host_to_device", "device_to_host", "device_to_device", "peer_to_peer", "memset"};

static void add_gap(struct tp_report *report, const struct tp_process_summary *process, struct tp_gap gap)
{
    size_t at = report->gaps.count;
    TP_RESERVE(report->gaps, at + 1);
    for (; at && report->gaps.items[at - 1].gap.duration_ns < gap.duration_ns; at--)
        report->gaps.items[at] = report->gaps.items[at - 1];
    report->gaps.items[at] = (struct tp_report_gap){gap, process};
    report->gaps.count += report->gaps.count < TP_KEPT_GAPS;
}

static void add_process(struct tp_report *report, const struct tp_process_summary *process)
{
    report->sampled |= tp_is_windowed(process->header);
    report->kernels_only |= tp_process_has_kernels_only(process);
    report->filtered |= process->header->n_kernel_globs > 0;
    report->some_kernels |=
        report->filtered || strstr(process->selection, "--kernel ") || strstr(process->selection, "--nvtx ");
    report->selection = process->selection[0] ? process->selection : report->selection;
    for (size_t i = 0; i < process->devices.count; i++) {
        const struct tp_activity *activity = &process->devices.items[i].all;
        tp_activity_add(&report->activity, activity);
        report->warm_up_ns += activity->kernel_ns - process->devices.items[i].steady.kernel_ns;
        for (size_t k = 0; k < activity->gap_count; k++)
            if (activity->gaps[k].start_ns >= 0)
                add_gap(report, process, activity->gaps[k]);
    }
    // Each process times its windows by its own dice, so variances add.
    tp_add_rows(report->variances, process, TP_VARIANCE_ROWS, TP_BY(kernel), TP_IN_ANY_STAGE);
}

struct tp_report tp_report_make(const struct tp_summary *summary)
{
    struct tp_report report = {.summary = summary,
                               .run_count = tp_summary_run_count(summary),
                               .steps = tp_summary_steps(summary),
                               .operators = tp_profile_operators(summary),
                               .kernels = tp_query(summary, TP_KERNEL_ROWS, TP_BY(kernel), TP_IN_ANY_STAGE),
                               .ranks = tp_summary_ranks(summary, false),
                               .hangs = tp_find_hangs(summary),
                               .losses = tp_summary_losses(summary),
                               .findings = tp_find_findings(summary),
                               .variances = tp_alloc(1, sizeof(struct tp_table)),
                               .selection = ""};
    report.estimated_ns = tp_table_total(&report.kernels).ns;
    for (size_t i = 0; i < summary->processes.count; i++)
        add_process(&report, summary->processes.items[i]);
    report.operator_findings = tp_find_operator_findings(&report.operators);
    if (report.some_kernels)
        report.gaps.count = 0;
    return report;
}

void tp_report_release(struct tp_report *report)
{
    tp_step_profile_release(&report->steps);
    tp_operator_findings_release(&report->operator_findings);
    tp_operator_profile_release(&report->operators);
    tp_table_release(&report->kernels);
    tp_hangs_release(&report->hangs);
    tp_ranks_release(&report->ranks);
    tp_findings_release(&report->findings);
    tp_table_release(report->variances);
    free(report->variances);
    free(report->gaps.items);
}

struct tp_kernel_set *tp_report_kernel_names(const struct tp_report *report)
{
    struct tp_kernel_set *names = tp_kernel_set_new();
    for (size_t i = 0; i < report->kernels.rows.count; i++)
        tp_kernel_set_add(names, report->kernels.rows.items[i].key.kernel);
    return names;
}

static struct tp_measures variation_of(const struct tp_report *report, const char *kernel)
{
    const struct tp_row *row = tp_table_find(report->variances, &(struct tp_key){.kernel = kernel});
    return row ? row->sum : (struct tp_measures){0};
}

double tp_report_error_ns(const struct tp_report *report, const char *kernel)
{
    return ERRORS_IN_RANGE * sqrt(variation_of(report, kernel).variance);
}

// A share errs by as much as the kernel's time differs from that share of the total, window by window.
double tp_report_share_error(const struct tp_report *report, const struct tp_row *kernel)
{
    struct tp_measures own = variation_of(report, kernel->key.kernel);
    struct tp_measures all = variation_of(report, NULL);
    double total_ns = report->estimated_ns;
    double share = kernel->sum.ns / total_ns;
    double variance = own.variance - 2 * share * own.covariance + share * share * all.variance;
    if (!isfinite(variance) || isnan(all.covariance))
        return NAN;
    return fmin(1, ERRORS_IN_RANGE * sqrt(fmax(0, variance)) / total_ns);
}
