#include "converters/diff/output.h"

#include "converters/report/json_parts.h"

static void write_run(struct tp_json *json, const char *key, const struct tp_workload_run *run)
{
    tp_json_object(json, key);
    tp_json_string(json, "path", run->path);
    tp_json_string(json, "commit", run->commit[0] ? run->commit : NULL);
    tp_json_string(json, "gpu_model", run->gpu_model);
    tp_json_uint(json, "start_unix_ns", run->wall_ns);
    tp_json_double(json, "work", run->work);
    tp_json_end_object(json);
}

static void write_side(struct tp_json *json, const char *key, const struct tp_kernel_figures *figures)
{
    if (figures->count <= 0) {
        tp_json_null(json, key);
        return;
    }
    tp_json_object(json, key);
    if (figures->name)
        tp_json_string(json, "name", figures->name);
    tp_json_double(json, "count", figures->count);
    tp_json_double(json, "total_ns", figures->time_ns);
    tp_json_double(json, "mean_ns", figures->time_ns / figures->count);
    tp_json_end_object(json);
}

static void write_change(struct tp_json *json, const char *key, const struct tp_workload *workload,
                         const struct tp_change *change)
{
    static const char *const kinds[] = {"none", "slower", "faster", "new", "vanished"};
    tp_json_object(json, key);
    if (change->track != TP_ALL_KERNELS) {
        tp_json_string(json, "name", change->after.name ? change->after.name : change->before.name);
        tp_json_bool(json, "communication", workload->tracks[change->track].communication);
        tp_call_json(json, "line", change->line);
        tp_json_string(json, "counterpart", change->counterpart);
    }
    tp_json_string(json, "kind", kinds[change->kind]);
    tp_json_bool(json, "regression", change->regression);
    write_side(json, "before", &change->before);
    write_side(json, "after", &change->after);
    tp_json_double(json, "effect_ns", change->effect_ns);
    tp_json_double(json, "per_run_effect_ns", change->per_run_effect_ns);
    tp_json_double(json, "count_effect_ns", change->count_effect_ns);
    tp_json_double(json, "relative", change->relative);
    tp_json_double(json, "noise", change->noise);
    tp_json_bool(json, "per_run_changed", change->per_run_changed);
    tp_json_bool(json, "count_changed", change->count_changed);
    tp_json_array(json, "causes");
    for (size_t i = 0; i < change->causes.count; i++) {
        tp_json_object(json, NULL);
        tp_json_string(json, "what", change->causes.items[i].what);
        tp_json_string(json, "before", change->causes.items[i].before);
        tp_json_string(json, "after", change->causes.items[i].after);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
    tp_json_end_object(json);
}

void tp_diff_json(const struct tp_diff *diff, struct tp_json *json)
{
    static const char *const verdicts[] = {"pass", "regression", "not_comparable"};
    const struct tp_workload *workload = diff->workload;
    const struct tp_comparison *comparison = &diff->comparison;
    tp_json_object(json, NULL);
    tp_json_string(json, "verdict",
                   diff->baseline.count || comparison->refusal ? verdicts[comparison->verdict]
                                                               : "no_baseline");
    tp_json_string(json, "refusal", comparison->refusal);
    tp_json_string(json, "workload", workload->name);
    tp_json_double(json, "threshold", comparison->threshold);
    tp_json_bool(json, "includes_warm_up", workload->phases & TP_IN_WARM_UP);
    write_run(json, "new", &workload->runs[workload->run_count - 1]);
    tp_json_array(json, "baseline");
    for (size_t i = 0; i < diff->baseline.count; i++)
        write_run(json, NULL, &workload->runs[diff->baseline.indices[i]]);
    tp_json_end_array(json);
    if (diff->baseline.count)
        write_change(json, "total", workload, &comparison->total);
    else
        tp_json_null(json, "total");
    tp_json_array(json, "changes");
    for (size_t i = 0; i < comparison->change_count; i++)
        write_change(json, NULL, workload, &comparison->changes[i]);
    tp_json_end_array(json);
    tp_json_uint(json, "unchanged", comparison->unchanged_count);
    tp_json_end_object(json);
    tp_json_end_line(json);
}
