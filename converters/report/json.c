#include "converters/report/view.h"

#include "converters/knowledge/naming.h"
#include "converters/report/hang_report.h"
#include "converters/report/job_report.h"
#include "converters/report/ledger_json.h"
#include "converters/report/operator_totals.h"

static void write_losses(struct tp_json *json, const struct tp_loss_totals *losses)
{
    tp_json_object(json, "dropped_by_cause");
    tp_json_uint(json, "cupti", losses->cupti);
    tp_json_uint(json, "overflow", losses->overflow);
    tp_json_uint(json, "unreported", losses->unreported);
    tp_json_uint(json, "unwritten", losses->unwritten);
    tp_json_uint(json, "rotated", losses->rotated);
    tp_json_uint(json, "unreadable", losses->unreadable);
    tp_json_end_object(json);
    tp_json_object(json, "other_losses");
    tp_json_uint(json, "contexts", losses->contexts);
    tp_json_uint(json, "transfers", losses->transfers);
    tp_json_uint(json, "spans", losses->spans);
    tp_json_uint(json, "blobs", losses->blobs);
    tp_json_end_object(json);
}

static void write_activity(struct tp_json *json, const struct tp_report *report)
{
    tp_busy_json(json, report, report->activity.busy_ns, report->activity.idle_ns);
    tp_json_uint(json, "busy_error_ns", report->activity.uncertain_ns);
    tp_json_object(json, "copies");
    for (size_t kind = 0; kind < TP_TRANSFER_KINDS; kind++) {
        const struct tp_transfer_totals *totals = &report->activity.transfers[kind];
        if (!totals->count)
            continue;
        tp_json_object(json, tp_transfer_kind_names[kind]);
        tp_json_uint(json, "count", totals->count);
        tp_json_uint(json, "bytes", totals->bytes);
        tp_json_uint(json, "total_ns", totals->total_ns);
        tp_json_end_object(json);
    }
    tp_json_end_object(json);
    tp_json_array(json, "gaps");
    for (size_t i = 0; i < report->gaps.count; i++) {
        const struct tp_gap *gap = &report->gaps.items[i].gap;
        tp_json_object(json, NULL);
        tp_json_string(json, "process", report->gaps.items[i].process->header->process);
        tp_json_int(json, "start_ns", gap->start_ns);
        tp_json_uint(json, "duration_ns", gap->duration_ns);
        tp_json_string(json, "next_kernel", gap->kernel);
        tp_call_json(json, "line", tp_user_call(gap->stack));
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

static void write_troubled(struct tp_json *json, const struct tp_process_summary *process)
{
    tp_json_object(json, NULL);
    tp_identity_json(json, process);
    tp_json_bool(json, "ended_cleanly", tp_process_ended_cleanly(process));
    if (process->ended)
        tp_json_int(json, "exit_status", process->exit_status);
    else
        tp_json_null(json, "exit_status");
    tp_json_string(json, "device_fault",
                   process->totals->device_fault[0] ? process->totals->device_fault : NULL);
    tp_json_array(json, "last_launches");
    for (size_t i = 0; i < process->last_launch_count; i++) {
        tp_json_object(json, NULL);
        tp_json_string(json, "name", process->last_launches[i].kernel);
        tp_json_uint(json, "time_ns", process->last_launches[i].time_ns);
        tp_json_bool(json, "finished", process->last_launches[i].finished);
        tp_place_json(json, process->last_launches[i].stack);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
    tp_json_end_object(json);
}

static void write_troubles(struct tp_json *json, const struct tp_report *report)
{
    const struct tp_summary *summary = report->summary;
    tp_json_uint(json, "unclean_processes", report->losses.unclean_processes);
    tp_json_array(json, "failed_processes");
    for (size_t i = 0; i < summary->processes.count; i++)
        if (!tp_process_ended_cleanly(summary->processes.items[i]) ||
            summary->processes.items[i]->exit_status)
            write_troubled(json, summary->processes.items[i]);
    tp_json_end_array(json);
    tp_json_array(json, "failures");
    for (size_t i = 0; i < summary->failures.count; i++)
        tp_json_string(json, NULL, summary->failures.items[i].reason);
    tp_json_end_array(json);
    tp_json_array(json, "missing_ranks");
    for (size_t i = 0; i < report->ranks.missing_count; i++) {
        tp_json_object(json, NULL);
        tp_json_string(json, "run", report->ranks.missing[i].run);
        tp_json_uint(json, "first", report->ranks.missing[i].first);
        tp_json_uint(json, "last", report->ranks.missing[i].last);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
    tp_json_array(json, "stragglers");
    for (size_t i = 0; i < report->ranks.count; i++)
        if (report->ranks.items[i].straggler)
            tp_rank_json(json, report, &report->ranks.items[i]);
    tp_json_end_array(json);
}

static void write_findings(struct tp_json *json, const struct tp_findings *findings)
{
    tp_json_array(json, "spills");
    for (size_t i = 0; i < findings->spills.count; i++) {
        tp_json_object(json, NULL);
        tp_json_string(json, "name", findings->spills.items[i].kernel);
        tp_json_uint(json, "bytes", findings->spills.items[i].bytes);
        tp_json_uint(json, "registers", findings->spills.items[i].registers);
        tp_json_uint(json, "total_ns", findings->spills.items[i].total_ns);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
    tp_json_array(json, "recompiled");
    for (size_t i = 0; i < findings->recompilations.count; i++) {
        const struct tp_recompilation *recompilation = &findings->recompilations.items[i];
        tp_json_object(json, NULL);
        tp_json_string(json, "name", recompilation->kernel);
        tp_json_uint(json, "compilations", recompilation->compilations);
        tp_json_object(json, "differences");
        for (size_t k = 0; k < recompilation->differences.count; k++) {
            const struct tp_build_difference *difference = &recompilation->differences.items[k];
            tp_json_array(json, difference->fact);
            for (size_t value = 0; value < difference->values.count; value++)
                tp_json_string(json, NULL, difference->values.items[value]);
            tp_json_end_array(json);
        }
        tp_json_end_object(json);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

static void write_charges(struct tp_json *json, const char *key, const struct tp_step_profile *steps,
                          const struct tp_table *charges)
{
    tp_json_array(json, key);
    for (size_t i = 0; i < charges->rows.count; i++)
        tp_cost_json(json, steps, &charges->rows.items[i]);
    tp_json_end_array(json);
}

void tp_report_json(const struct tp_report *report, int view, struct tp_json *json)
{
    tp_json_object(json, NULL);
    tp_json_uint(json, "processes", report->summary->processes.count);
    tp_json_uint(json, "runs", report->run_count);
    tp_counts_json(json, &report->activity, &report->losses);
    tp_json_uint(json, "warm_up_ns", report->warm_up_ns);
    tp_json_string(json, "selection", report->selection);
    if (report->sampled) {
        tp_json_object(json, "estimate");
        tp_json_double(json, "total_ns", report->estimated_ns);
        tp_total_range_json(json, report->estimated_ns, tp_report_error_ns(report, NULL),
                            report->activity.kernel_ns);
        tp_json_end_object(json);
    }
    tp_steps_json(json, "steps", &report->steps);
    tp_run_ledger_json(json, "whole_run", &report->steps);
    write_charges(json, "charges", &report->steps, &report->steps.costs);
    write_charges(json, "host_calls", &report->steps, &report->steps.calls);
    tp_operator_totals_json(report, json);
    tp_job_json(report, json);
    tp_hang_json(report, json);
    write_losses(json, &report->losses);
    write_troubles(json, report);
    write_activity(json, report);
    write_findings(json, &report->findings);
    tp_view_json(tp_views[0], report, json);
    tp_json_string(json, "by", tp_view_names[view]);
    if (view)
        tp_view_json(tp_views[view], report, json);
    tp_json_end_object(json);
    tp_json_end_line(json);
}
