#include "converters/diff/answer.h"
#include "converters/render/json_parts.h"

static void write_run(struct tp_json *json, const char *key, const struct tp_workload_run *run)
{
    TP_JSON_OBJECT(json, key) {
        tp_json_string(json, "path", run->path);
        tp_json_string(json, "commit", run->commit[0] ? run->commit : NULL);
        tp_json_string(json, "gpu_model", run->gpu_model);
        tp_json_uint(json, "start_unix_ns", run->wall_ns);
        tp_json_double(json, "work", run->work);
    }
}

static void write_side(struct tp_json *json, const char *key, const struct tp_kernel_figures *figures)
{
    TP_JSON_OBJECT_IF(json, key, figures->count > 0) {
        if (figures->name)
            tp_json_string(json, "name", figures->name);
        tp_json_double(json, "count", figures->count);
        tp_json_double(json, "total_ns", figures->time_ns);
        tp_json_double(json, "mean_ns", figures->time_ns / figures->count);
    }
}

static void write_change(struct tp_json *json, const char *key, const struct tp_workload *workload,
                         const struct tp_change *change)
{
    TP_JSON_OBJECT(json, key) {
        if (change->track != TP_ALL_KERNELS) {
            tp_json_string(json, "name", tp_changed_kernel(change));
            tp_json_bool(json, "communication", workload->tracks[change->track].communication);
            tp_json_bool(json, "beside", workload->tracks[change->track].beside);
            tp_call_json(json, "line", change->line);
            tp_json_string(json, "counterpart", change->counterpart);
        }
        tp_json_string(json, "kind", tp_change_kind_names[change->kind]);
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
        tp_differences_json(json, "causes", "what", change->causes);
    }
}

static void write_step_side(struct tp_json *json, const char *key, const struct tp_workload_run *run)
{
    const struct tp_step_profile *profile = &run->steps.profile;
    TP_JSON_OBJECT(json, key) {
        tp_json_string(json, "path", run->path);
        tp_json_uint(json, "count", tp_counted_steps(profile));
        tp_json_double(json, "scale", run->steps.scale);
        tp_json_double(json, "mean_ns", tp_step_ns(run));
        uint64_t start_up_ns = profile->leader->steps.start_up_ns;
        tp_json_figure(json, "start_up_ns", start_up_ns ? (double)start_up_ns : NAN);
        for (enum tp_entry entry = 0; entry <= TP_ENTRY_OWN; entry++)
            tp_json_figure(json, tp_text("%s_ns", tp_entry_names[entry]),
                           profile->has_ledger ? run->steps.scale * tp_known_entry_ns(profile->ns, entry)
                                               : NAN);
    }
}

static void write_like_for_like(struct tp_json *json, const struct tp_diff *diff)
{
    static const char *const figures[TP_FIGURES] = {"step", "with_the_rest", "without_long_steps", "p99",
                                                    "loop"};
    static const char *const sources[] = {"noise", "host", "load", "neighbours"};
    const struct tp_step_change *step = &diff->comparison.step;
    TP_JSON_OBJECT_IF(json, "like_for_like", !step->refusal) {
        tp_json_string(json, "figure", figures[step->figure]);
        tp_json_double(json, "relative", step->change.relative);
        tp_json_double(json, "low", step->low);
        tp_json_double(json, "high", step->high);
        tp_json_double(json, "host_factor", step->pair.host.factor);
        tp_json_double(json, "matched_share", step->pair.load.share);
        TP_JSON_ARRAY(json, "kinds")
            TP_EACH(kind, step->pair.kinds)
                TP_JSON_OBJECT(json, NULL) {
                    tp_json_string(json, "name", kind->name);
                    tp_json_double(json, "relative", kind->relative);
                }
        TP_JSON_OBJECT_IF(json, "to_settle", step->verdict == TP_VERDICT_INCONCLUSIVE) {
            bool counts = step->doubt.source == TP_DOUBT_NOISE;
            tp_json_string(json, "doubt", sources[step->doubt.source]);
            tp_json_figure(json, "steps", counts && isfinite(step->doubt.steps) ? step->doubt.steps : NAN);
            tp_json_figure(json, "runs", counts ? step->doubt.runs : NAN);
        }
    }
}

static void write_step(struct tp_json *json, const struct tp_diff *diff)
{
    const struct tp_step_change *step = &diff->comparison.step;
    TP_JSON_OBJECT_IF(json, "step", diff->comparison.by_step) {
        tp_json_string(json, "kind", tp_change_kind_names[step->change.kind]);
        tp_json_bool(json, "regression", step->change.regression);
        write_step_side(json, "before", tp_typical_run(diff));
        write_step_side(json, "after", tp_new_run(diff));
        tp_json_double(json, "effect_ns", step->change.effect_ns);
        tp_json_double(json, "outside_effect_ns", tp_outside_effect_ns(step));
        tp_json_double(json, "relative", step->change.effect_ns / step->change.before.time_ns);
        tp_json_double(json, "noise", step->change.noise);
        tp_json_string(json, "excuse", tp_step_excuse(diff));
        write_like_for_like(json, diff);
    }
}

static void write_finding(struct tp_json *json, const struct tp_finding *finding)
{
    TP_JSON_OBJECT(json, NULL) {
        tp_json_string(json, "entry", isnan(finding->ns) ? NULL : tp_entry_names[finding->entry]);
        tp_json_string(json, "title", tp_plain(finding->title));
        TP_JSON_ARRAY(json, "details")
            TP_EACH(detail, finding->details)
                tp_json_string(json, NULL, tp_plain(*detail));
        tp_call_json(json, "line", finding->stack);
        tp_json_figure(json, "before_ns", finding->before_ns);
        tp_json_figure(json, "after_ns", finding->ns);
        tp_json_figure(json, "saves_ns", tp_saving(finding));
        tp_json_string(json, "remedy", finding->remedy ? tp_plain(finding->remedy) : NULL);
    }
}

void tp_diff_json(const struct tp_diff *diff, struct tp_json *json)
{
    const struct tp_workload *workload = diff->workload;
    const struct tp_comparison *comparison = &diff->comparison;
    tp_json_object(json, NULL);
    static const char *const verdicts[] = {"pass", "inconclusive", "regression"};
    const char *verdict = diff->baseline.count ? verdicts[comparison->verdict] : "no_baseline";
    tp_json_string(json, "verdict", comparison->refusal ? "not_comparable" : verdict);
    tp_json_string(json, "refusal", comparison->refusal);
    tp_json_string(json, "workload", workload->name);
    tp_json_double(json, "threshold", comparison->threshold);
    tp_json_bool(json, "includes_warm_up", workload->phases & TP_IN_WARM_UP);
    write_run(json, "new", tp_new_run(diff));
    TP_JSON_ARRAY(json, "baseline")
        for (size_t i = 0; i < diff->baseline.count; i++)
            write_run(json, NULL, &workload->runs[diff->baseline.indices[i]]);
    TP_JSON_ARRAY(json, "history")
        TP_EACH(note, diff->history_notes)
            tp_json_string(json, NULL, tp_plain(*note));
    tp_json_string(json, "judged", !diff->baseline.count ? NULL : comparison->by_step ? "step" : "kernels");
    write_step(json, diff);
    TP_JSON_ARRAY(json, "findings")
        TP_EACH(finding, diff->findings.list)
            write_finding(json, finding);
    if (diff->baseline.count)
        write_change(json, "total", workload, &comparison->total);
    else
        tp_json_null(json, "total");
    TP_JSON_ARRAY(json, "changes")
        TP_EACH(change, comparison->changes)
            write_change(json, NULL, workload, change);
    tp_json_uint(json, "unchanged", comparison->unchanged_count);
    tp_json_end_object(json);
    tp_json_end_line(json);
}
