#include "converters/diff/answer.h"
#include "converters/findings/job_causes.h"
#include "converters/query/whole_job.h"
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

static void write_job_cause(struct tp_json *json, const struct tp_job_cause *cause)
{
    TP_JSON_OBJECT(json, NULL) {
        tp_json_string(json, "activity", cause->title);
        tp_json_string(json, "text", tp_plain(tp_job_cause_phrase(cause)));
        tp_call_json(json, "line", cause->line);
        tp_json_double(json, "before_ns", cause->ns[TP_BEFORE]);
        tp_json_double(json, "after_ns", cause->ns[TP_AFTER]);
        TP_JSON_ARRAY(json, "compilers")
            TP_EACH(compiler, cause->compilers)
                TP_JSON_OBJECT(json, NULL) {
                    tp_json_string(json, "name", compiler->name);
                    tp_json_double(json, "share", compiler->share);
                }
        tp_json_figure(json, "cache_ns", cause->cache_ns ? cause->cache_ns : NAN);
    }
}

static void write_part(struct tp_json *json, const struct tp_part_change *part)
{
    tp_json_string(json, "kind", tp_change_kind_names[part->kind]);
    tp_json_double(json, "before_ns", part->ns[TP_BEFORE]);
    tp_json_double(json, "after_ns", part->ns[TP_AFTER]);
    tp_json_double(json, "low_ns", part->low_ns);
    tp_json_double(json, "high_ns", part->high_ns);
}

static void write_job(struct tp_json *json, const struct tp_diff *diff)
{
    const struct tp_job_change *job = &diff->comparison.job;
    TP_JSON_OBJECT_IF(json, "job", tp_has_job(diff)) {
        write_part(json, &job->whole);
        tp_json_double(json, "relative", tp_share_of_job(job, tp_part_effect_ns(&job->whole)));
        tp_json_double(json, "low", tp_share_of_job(job, job->whole.low_ns));
        tp_json_double(json, "high", tp_share_of_job(job, job->whole.high_ns));
        tp_json_string(json, "interval_from", job->has_spread ? "history" : "allowance");
        tp_json_double(json, "measured_ns", job->measured_ns);
        tp_json_double(json, "scale", job->work);
        tp_json_bool(json, "from_process_start", job->from_process_start);
        TP_JSON_ARRAY(json, "parts")
            TP_EACH_IN(part, tp_listed_parts, TP_PARTS) {
                if (*part == TP_PART_NO_WORK)
                    continue;
                TP_FREED tp_job_causes causes = tp_explain_part(diff->workload, job, *part);
                TP_JSON_OBJECT(json, NULL) {
                    tp_json_string(json, "name", tp_part_names[*part]);
                    write_part(json, &job->parts[*part]);
                    TP_JSON_ARRAY(json, "causes")
                        TP_EACH(cause, causes)
                            write_job_cause(json, cause);
                }
            }
    }
}

static void write_outcome(struct tp_json *json, const struct tp_diff *diff)
{
    static const char *const outcomes[] = {"pass", "no_baseline", "inconclusive", "not_comparable",
                                           "regression"};
    tp_json_string(json, "verdict", outcomes[tp_outcome_of(diff)]);
    tp_json_string(json, "refusal", diff->comparison.refusal);
    TP_JSON_ARRAY(json, "baseline")
        for (size_t i = 0; i < diff->baseline.count; i++)
            write_run(json, NULL, &diff->workload->runs[diff->baseline.indices[i]]);
    TP_JSON_ARRAY(json, "history")
        TP_EACH(note, diff->history_notes)
            tp_json_string(json, NULL, tp_plain(*note));
    enum tp_judge judged = tp_judges_job(diff)        ? TP_JUDGE_JOB
                           : diff->comparison.by_step ? TP_JUDGE_STEP
                                                      : TP_JUDGE_KERNELS;
    tp_json_string(json, "judged", diff->baseline.count ? tp_judge_names[judged] : NULL);
}

static void write_kernels(struct tp_json *json, const struct tp_diff *diff)
{
    const struct tp_comparison *comparison = &diff->comparison;
    if (diff->baseline.count)
        write_change(json, "total", diff->workload, &comparison->total);
    else
        tp_json_null(json, "total");
    TP_JSON_ARRAY(json, "changes")
        TP_EACH(change, comparison->changes)
            write_change(json, NULL, diff->workload, change);
    tp_json_uint(json, "unchanged", comparison->unchanged_count);
}

static const struct tp_diff *diff_by(const struct tp_diff *diffs, size_t count, enum tp_judge judge,
                                     const struct tp_diff *otherwise)
{
    TP_EACH_IN(diff, diffs, count)
        if (diff->workload->judge == judge)
            return diff;
    return otherwise;
}

void tp_diff_json(const struct tp_diff *diffs, size_t count, struct tp_json *json)
{
    const struct tp_diff *by_job = diff_by(diffs, count, TP_JUDGE_JOB, diffs);
    const struct tp_diff *by_step = diff_by(diffs, count, TP_JUDGE_STEP, by_job);
    const struct tp_diff *by_kernels = diff_by(diffs, count, TP_JUDGE_KERNELS, by_step);
    TP_JSON_OBJECT(json, NULL) {
        write_outcome(json, diffs);
        tp_json_string(json, "workload", diffs->workload->name);
        tp_json_double(json, "threshold", diffs->comparison.threshold);
        tp_json_bool(json, "includes_warm_up", by_kernels->workload->phases & TP_IN_WARM_UP);
        write_run(json, "new", tp_new_run(diffs));
        TP_JSON_OBJECT(json, "judges")
            TP_EACH_IN(diff, diffs, count)
                TP_JSON_OBJECT(json, tp_judge_names[diff->workload->judge])
                    write_outcome(json, diff);
        write_job(json, by_job);
        write_step(json, by_step);
        TP_JSON_ARRAY(json, "findings")
            TP_EACH(finding, by_step->findings.list)
                write_finding(json, finding);
        write_kernels(json, by_kernels);
    }
    tp_json_end_line(json);
}
