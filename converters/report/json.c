#include "converters/report/report.h"

#include "converters/summary/facts.h"
#include "converters/summary/naming.h"

#include <math.h>

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

void tp_call_json(struct tp_json *json, const char *key, const struct tp_call *call)
{
    if (!call) {
        tp_json_null(json, key);
        return;
    }
    tp_json_object(json, key);
    tp_json_string(json, "file", call->file);
    if (call->line)
        tp_json_uint(json, "line", call->line);
    tp_json_string(json, "function", call->function);
    if (call->source[0])
        tp_json_string(json, "source", call->source);
    tp_json_end_object(json);
}

static void write_place(struct tp_json *json, const struct tp_call *stack)
{
    tp_call_json(json, "line", tp_user_call(stack));
    tp_json_array(json, "stack");
    for (const struct tp_call *call = stack; call; call = call->caller)
        tp_call_json(json, NULL, call);
    tp_json_end_array(json);
}

static void write_stats(struct tp_json *json, const struct tp_stats *stats)
{
    tp_json_uint(json, "count", stats->count);
    tp_json_uint(json, "total_ns", stats->total_ns);
    tp_json_double(json, "mean_ns", ratio((double)stats->total_ns, (double)stats->count));
    tp_json_uint(json, "p50_ns", tp_stats_quantile(stats, 0.5));
    tp_json_uint(json, "p99_ns", tp_stats_quantile(stats, 0.99));
    tp_json_uint(json, "min_ns", stats->min_ns);
    tp_json_uint(json, "max_ns", stats->max_ns);
}

static void write_replays(struct tp_json *json, const struct tp_stats *replays)
{
    if (!replays) {
        tp_json_null(json, "replays");
        return;
    }
    tp_json_object(json, "replays");
    write_stats(json, replays);
    tp_json_end_object(json);
}

static void write_range(struct tp_json *json, const char *key, double estimate_ns, double error_ns,
                        uint64_t observed_ns)
{
    tp_json_array(json, key);
    tp_json_double(json, NULL, round(fmax(estimate_ns - error_ns, fmin((double)observed_ns, estimate_ns))));
    tp_json_double(json, NULL, round(estimate_ns + error_ns));
    tp_json_end_array(json);
}

static void write_share_range(struct tp_json *json, double share, double error)
{
    if (isnan(error))
        return;
    tp_json_array(json, "share_range");
    tp_json_double(json, NULL, fmax(0, share - error));
    tp_json_double(json, NULL, fmin(1, share + error));
    tp_json_end_array(json);
}

static void write_group(struct tp_json *json, const struct tp_report *report, enum tp_view view,
                        const struct tp_group *group)
{
    const struct tp_stats *stats = &group->stats;
    tp_json_object(json, NULL);
    if (view == TP_VIEW_NVTX) {
        char *range = group->key.stack ? tp_range_text(group->key.stack) : NULL;
        tp_json_string(json, "range", range);
        free(range);
    } else {
        tp_json_string(json, view == TP_VIEW_STACK ? "top_kernel" : "name", group->key.name);
    }
    if (view == TP_VIEW_STACK || view == TP_VIEW_GRAPH)
        write_place(json, group->key.stack);
    if (view == TP_VIEW_SHAPE) {
        tp_json_object(json, "shape");
        for (size_t i = 0; group->key.shape && i < group->key.shape->count; i++)
            tp_json_string(json, group->key.shape->items[i].name, group->key.shape->items[i].value);
        tp_json_end_object(json);
    }
    if (view == TP_VIEW_GRAPH)
        write_replays(json, tp_report_replays(report, group));
    write_stats(json, stats);
    tp_json_double(json, "share", ratio((double)stats->total_ns, (double)report->kernels.total_ns));
    if (report->sampled) {
        tp_json_object(json, "estimate");
        double share = ratio(stats->estimated_ns, report->kernels.estimated_ns);
        tp_json_double(json, "share", share);
        if (view == TP_VIEW_KERNEL) {
            write_share_range(json, share, tp_report_share_error(report, group));
            tp_json_double(json, "count", stats->estimated_count);
            tp_json_double(json, "total_ns", stats->estimated_ns);
            write_range(json, "total_ns_range", stats->estimated_ns,
                        tp_report_error_ns(report, group->key.name), stats->total_ns);
        }
        tp_json_end_object(json);
    }
    tp_json_end_object(json);
}

static void write_groups(struct tp_json *json, const char *key, const struct tp_report *report,
                         enum tp_view view)
{
    const struct tp_groups *groups = view == TP_VIEW_KERNEL ? &report->kernels : &report->rows;
    tp_json_array(json, key);
    for (size_t i = 0; i < groups->count; i++)
        write_group(json, report, view, &groups->items[i]);
    tp_json_end_array(json);
}

static void write_identity(struct tp_json *json, const struct tp_process_summary *process)
{
    tp_json_string(json, "process", process->header->process);
    tp_json_string(json, "run", process->run);
    if (process->header->rank >= 0)
        tp_json_int(json, "rank", process->header->rank);
    else
        tp_json_null(json, "rank");
    tp_json_string(json, "host", process->header->host);
    tp_json_uint(json, "pid", process->header->pid);
}

static void write_busy(struct tp_json *json, const struct tp_report *report, uint64_t busy_ns,
                       uint64_t idle_ns)
{
    if (report->kernels_only)
        tp_json_null(json, "busy_ns");
    else
        tp_json_uint(json, "busy_ns", busy_ns);
    if (report->some_kernels)
        tp_json_null(json, "idle_ns");
    else
        tp_json_uint(json, "idle_ns", idle_ns);
}

static void write_ranks(struct tp_json *json, const char *key, const struct tp_report *report,
                        bool only_stragglers)
{
    tp_json_array(json, key);
    for (size_t i = 0; i < report->ranks.count; i++) {
        const struct tp_rank *rank = &report->ranks.items[i];
        if (only_stragglers && !rank->straggler)
            continue;
        tp_json_object(json, NULL);
        write_identity(json, rank->process);
        tp_json_uint(json, "processes", rank->process_count);
        tp_json_string(json, "gpu_uuid", rank->gpu_uuid);
        tp_json_string(json, "gpu_model", rank->gpu_model);
        tp_json_uint(json, "count", rank->runs);
        tp_json_uint(json, "total_ns", rank->compute_ns + rank->communication_ns);
        tp_json_uint(json, "compute_ns", rank->compute_ns);
        tp_json_uint(json, "communication_ns", rank->communication_ns);
        write_busy(json, report, rank->busy_ns, rank->idle_ns);
        tp_json_double(json, "excess", rank->excess);
        tp_json_bool(json, "straggler", rank->straggler);
        tp_json_bool(json, "ended_cleanly", rank->ended_cleanly);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

static void write_kernels_by_hash(struct tp_json *json, struct tp_names *names,
                                  struct tp_process_summary *process)
{
    struct tp_summary alone = {.names = names, .processes = &process, .process_count = 1};
    struct tp_groups builds =
        tp_summary_group(&alone, TP_TABLE_KERNELS, TP_BY_NAME | TP_BY_BUILD, TP_IN_ANY_PHASE);
    struct tp_tally hashes = {0};
    for (size_t i = 0; i < builds.count; i++) {
        struct tp_fact hash = {tp_names_text(names, TP_FACT_HASH),
                               tp_facts_get(builds.items[i].key.build, TP_FACT_HASH)};
        struct tp_key key = {.name = builds.items[i].key.name,
                             .build = tp_names_facts(names, &hash, hash.value != NULL)};
        tp_stats_merge(&tp_tally_row(&hashes, &key, TPAGENT__PHASE__PHASE_STEADY)->stats,
                       &builds.items[i].stats);
    }
    tp_tally_sort(&hashes);
    tp_json_array(json, "kernels");
    for (size_t i = 0; i < hashes.count; i++) {
        const struct tp_tally_row *row = hashes.rows[i];
        tp_json_object(json, NULL);
        tp_json_string(json, "name", row->key.name);
        tp_json_string(json, "hash", row->key.build ? row->key.build->items[0].value : "");
        tp_json_bool(json, "communication", tp_is_communication_kernel(row->key.name));
        write_stats(json, &row->stats);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
    tp_tally_release(&hashes);
    tp_groups_release(&builds);
}

static void write_counts(struct tp_json *json, const struct tp_activity *activity,
                         const struct tp_loss_totals *losses)
{
    tp_json_uint(json, "executions", activity->runs);
    tp_json_uint(json, "total_ns", activity->kernel_ns);
    tp_json_uint(json, "dropped", losses->dropped);
    tp_json_uint(json, "untimed", losses->untimed);
    tp_json_uint(json, "skipped", losses->skipped);
    tp_json_uint(json, "unfinished", losses->unfinished);
    tp_json_double(json, "coverage", tp_loss_coverage(losses));
}

static void write_process(struct tp_json *json, const struct tp_report *report,
                          struct tp_process_summary *process)
{
    const Tpagent__Header *header = process->header;
    const Tpagent__Device *gpu =
        process->device_count ? tp_process_gpu(process, process->devices[0].index) : NULL;
    struct tp_activity activity = tp_process_activity(process);
    struct tp_loss_totals losses = {0};
    tp_loss_totals_add(&losses, process);
    tp_json_object(json, NULL);
    write_identity(json, process);
    tp_json_string(json, "job", header->job);
    tp_json_uint(json, "world_size", header->world_size);
    tp_json_string(json, "user", header->user);
    tp_json_string(json, "command", header->command);
    tp_json_object(json, "labels");
    for (size_t i = 0; i < header->n_labels; i++)
        tp_json_string(json, header->labels[i]->key, header->labels[i]->value);
    tp_json_end_object(json);
    tp_json_string(json, "gpu_model", gpu ? gpu->model : "");
    tp_json_string(json, "gpu_uuid", gpu ? gpu->uuid : "");
    tp_json_uint(json, "start_unix_ns", process->wall_ns);
    tp_json_uint(json, "elapsed_ns", process->totals->elapsed_ns);
    tp_json_bool(json, "ended_cleanly", tp_process_ended_cleanly(process));
    write_counts(json, &activity, &losses);
    tp_json_uint(json, "communication_ns", activity.communication_ns);
    write_busy(json, report, activity.busy_ns, activity.idle_ns);
    write_kernels_by_hash(json, report->summary->names, process);
    tp_json_end_object(json);
}

static void write_rows(struct tp_json *json, const struct tp_report *report)
{
    if (report->view == TP_VIEW_RANK) {
        write_ranks(json, "rows", report, false);
    } else if (report->view == TP_VIEW_PROCESS) {
        tp_json_array(json, "rows");
        for (size_t i = 0; i < report->summary->process_count; i++)
            write_process(json, report, report->summary->processes[i]);
        tp_json_end_array(json);
    } else if (report->view != TP_VIEW_KERNEL) {
        write_groups(json, "rows", report, report->view);
    }
}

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
    write_busy(json, report, report->activity.busy_ns, report->activity.idle_ns);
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
    write_identity(json, process);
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
        write_place(json, process->last_launches[i].stack);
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
    for (size_t i = 0; i < summary->process_count; i++)
        if (!tp_process_ended_cleanly(summary->processes[i]) || summary->processes[i]->exit_status)
            write_troubled(json, summary->processes[i]);
    tp_json_end_array(json);
    tp_json_array(json, "failures");
    for (size_t i = 0; i < summary->failure_count; i++)
        tp_json_string(json, NULL, summary->failures[i].reason);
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
    write_ranks(json, "stragglers", report, true);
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

void tp_report_json(const struct tp_report *report, struct tp_json *json)
{
    tp_json_object(json, NULL);
    tp_json_uint(json, "processes", report->summary->process_count);
    tp_json_uint(json, "runs", report->run_count);
    write_counts(json, &report->activity, &report->losses);
    tp_json_uint(json, "warm_up_ns", report->warm_up_ns);
    tp_json_string(json, "selection", report->selection);
    if (report->sampled) {
        tp_json_object(json, "estimate");
        tp_json_double(json, "total_ns", report->kernels.estimated_ns);
        write_range(json, "total_ns_range", report->kernels.estimated_ns, tp_report_error_ns(report, NULL),
                    report->kernels.total_ns);
        tp_json_end_object(json);
    }
    write_losses(json, &report->losses);
    write_troubles(json, report);
    write_activity(json, report);
    write_findings(json, &report->findings);
    write_groups(json, "kernels", report, TP_VIEW_KERNEL);
    tp_json_string(json, "by", tp_view_names[report->view]);
    write_rows(json, report);
    tp_json_end_object(json);
    tp_json_end_line(json);
}
