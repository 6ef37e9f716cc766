#include "converters/report/report.h"

static void add_process(struct tp_report *report, const struct tp_process_summary *process)
{
    report->sampled |= tp_is_windowed(process->header);
    // --kernel, applied to a summary, leaves no ranges, graphs or busy time.
    report->kernels_only |=
        process->tables[TP_KERNEL_ROWS].rows.count && !process->tables[TP_RANGE_ROWS].rows.count;
    report->filtered |= process->header->n_kernel_globs > 0;
    report->some_kernels |=
        report->filtered || strstr(process->selection, "--kernel ") || strstr(process->selection, "--nvtx ");
    report->one_kind |= strstr(process->selection, "--step-kind ") != NULL;
    report->selection = process->selection[0] ? process->selection : report->selection;
    TP_EACH(device, process->devices) {
        tp_activity_add(&report->activity, &device->all);
        report->warm_up_ns += device->all.kernel_ns - device->steady.kernel_ns;
        for (size_t i = 0; i < device->all.gap_count; i++)
            if (device->all.gaps[i].start_ns >= 0)
                TP_PUSH(report->gaps, (struct tp_report_gap){device->all.gaps[i], process});
    }
}

struct tp_report tp_report_make(const struct tp_summary *summary, const struct tp_selection *selection)
{
    struct tp_report report = {.summary = summary,
                               .run_count = tp_summary_run_count(summary),
                               .steps = tp_summary_steps(summary),
                               .whole_job = tp_summary_whole_job(summary),
                               .operators = tp_profile_operators(summary),
                               .kernels = tp_query(summary, TP_KERNEL_ROWS, TP_BY(kernel), TP_IN_ANY_STAGE),
                               .ranks = tp_summary_ranks(summary, false),
                               .hangs = tp_find_hangs(summary),
                               .losses = tp_summary_losses(summary),
                               .builds = tp_find_build_findings(summary),
                               .selection = ""};
    report.kinds = tp_summary_kinds(summary, &report.steps);
    // Ranks that were not asked for are not missing.
    if (tp_selection_picks_processes(selection))
        report.ranks.missing.count = 0;
    TP_EACH(process, summary->processes)
        add_process(&report, *process);
    TP_SORT_BY(gap, report.gaps, -(long double)gap->gap.duration_ns);
    report.gaps.count = report.some_kernels ? 0 : TP_MIN(report.gaps.count, (size_t)TP_KEPT_GAPS);

    // Each process times its windows by its own dice, so variances add.
    TP_SCOPED(tp_table) variances = tp_query(summary, TP_VARIANCE_ROWS, TP_BY(kernel), TP_IN_ANY_STAGE);
    report.variation = tp_table_row(&variances, &(struct tp_key){0})->sum;
    report.estimated_ns = tp_table_total(&report.kernels).ns;

    report.operator_findings = tp_find_operator_findings(&report.operators);
    if (!tp_ledger_absence(&report))
        report.findings = tp_find_step_findings(summary->names, &report.steps, &report.operator_findings);
    return report;
}

void tp_report_release(struct tp_report *report)
{
    tp_step_profile_release(&report->steps);
    tp_kind_profiles_release(&report->kinds);
    tp_whole_job_release(&report->whole_job);
    tp_operator_profile_release(&report->operators);
    tp_table_release(&report->kernels);
    tp_hangs_release(&report->hangs);
    tp_ranks_release(&report->ranks);
    free(report->findings.list.items);
    free(report->operator_findings.list.items);
    tp_build_findings_release(&report->builds);
    free(report->gaps.items);
}

struct tp_kernel_set *tp_report_kernel_names(const struct tp_report *report)
{
    struct tp_kernel_set *names = tp_kernel_set_new();
    TP_EACH(row, report->kernels.rows)
        tp_kernel_set_add(names, row->key.kernel);
    return names;
}
