#include "converters/report/json_parts.h"

#include "converters/knowledge/naming.h"

#include <math.h>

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

void tp_place_json(struct tp_json *json, const struct tp_call *stack)
{
    tp_call_json(json, "line", tp_user_call(stack));
    tp_json_array(json, "stack");
    for (const struct tp_call *call = stack; call; call = call->caller)
        tp_call_json(json, NULL, call);
    tp_json_end_array(json);
}

void tp_stats_json(struct tp_json *json, const struct tp_stats *stats)
{
    tp_json_uint(json, "count", stats->count);
    tp_json_uint(json, "total_ns", stats->total_ns);
    tp_json_double(json, "mean_ns", tp_ratio((double)stats->total_ns, (double)stats->count));
    tp_json_uint(json, "p50_ns", tp_stats_quantile(stats, 0.5));
    tp_json_uint(json, "p99_ns", tp_stats_quantile(stats, 0.99));
    tp_json_uint(json, "min_ns", stats->min_ns);
    tp_json_uint(json, "max_ns", stats->max_ns);
}

void tp_companion_json(struct tp_json *json, const char *key, const struct tp_stats *companion)
{
    if (!companion->count) {
        tp_json_null(json, key);
        return;
    }
    tp_json_object(json, key);
    tp_stats_json(json, companion);
    tp_json_end_object(json);
}

void tp_range_json(struct tp_json *json, const char *key, double low, double high)
{
    tp_json_array(json, key);
    tp_json_double(json, NULL, low);
    tp_json_double(json, NULL, high);
    tp_json_end_array(json);
}

void tp_total_range_json(struct tp_json *json, double estimate_ns, double error_ns, uint64_t observed_ns)
{
    double low_ns = fmax(estimate_ns - error_ns, fmin((double)observed_ns, estimate_ns));
    tp_range_json(json, "total_ns_range", round(low_ns), round(estimate_ns + error_ns));
}

void tp_identity_json(struct tp_json *json, const struct tp_process_summary *process)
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

void tp_busy_json(struct tp_json *json, const struct tp_report *report, uint64_t busy_ns, uint64_t idle_ns)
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

void tp_counts_json(struct tp_json *json, const struct tp_activity *activity,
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

void tp_rank_json(struct tp_json *json, const struct tp_report *report, const struct tp_rank *rank)
{
    tp_json_object(json, NULL);
    tp_identity_json(json, rank->process);
    tp_json_uint(json, "processes", rank->process_count);
    tp_json_string(json, "gpu_uuid", rank->gpu_uuid);
    tp_json_string(json, "gpu_model", rank->gpu_model);
    tp_json_uint(json, "count", rank->runs);
    tp_json_uint(json, "total_ns", rank->compute_ns + rank->communication_ns);
    tp_json_uint(json, "compute_ns", rank->compute_ns);
    tp_json_uint(json, "communication_ns", rank->communication_ns);
    tp_busy_json(json, report, rank->busy_ns, rank->idle_ns);
    tp_json_double(json, "excess", rank->excess);
    tp_json_bool(json, "straggler", rank->straggler);
    const struct tp_member *member = rank->member;
    tp_json_figure(json, "step_own_ns", member ? member->step_ns - member->communication_ns : NAN);
    tp_json_figure(json, "step_waiting_ns", member && member->matched ? member->waiting_ns : NAN);
    tp_json_bool(json, "ended_cleanly", rank->ended_cleanly);
    tp_json_end_object(json);
}
