#include "converters/pages/dashboard/data.h"

#include "common/clock.h"
#include "converters/knowledge/naming.h"
#include "converters/knowledge/short_names.h"
#include "converters/pages/dashboard/kernels.h"
#include "converters/pages/dashboard/steps.h"
#include "converters/pages/dashboard/verdicts.h"
#include "converters/profile/query.h"
#include "converters/query/losses.h"
#include "converters/query/ranks.h"

#include <math.h>

static const char *relative_path(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    while (length && folder[length - 1] == '/')
        length--;
    return strncmp(path, folder, length) == 0 && path[length] == '/'
               ? path + length + strspn(path + length, "/")
               : path;
}

static const struct tp_series *series_begun_by(const struct tp_series_list *list, size_t run)
{
    for (size_t i = 0; i < list->series.count; i++)
        if (list->series.items[i].runs.items[0] == run)
            return &list->series.items[i];
    return NULL;
}

static bool is_estimated(const struct tp_summary *summary)
{
    for (size_t i = 0; i < summary->processes.count; i++)
        if (tp_is_windowed(summary->processes.items[i]->header))
            return true;
    return false;
}

// The page says "failed" itself.
static const char *bare_problem(const struct tp_workload_run *run)
{
    return run->summary.failures.count && run->summary.failures.items[0].reason[0]
               ? run->summary.failures.items[0].reason
               : run->problem;
}

static void write_verdict(struct tp_json *json, const struct tp_run_verdict *verdict)
{
    if (!verdict->judged) {
        tp_json_null(json, "verdict");
        return;
    }
    tp_json_object(json, "verdict");
    tp_json_bool(json, "regression", verdict->regression);
    tp_json_bool(json, "by_step", verdict->by_step);
    tp_json_string(json, "kind", tp_change_kind_names[verdict->kind]);
    tp_write_figure(json, "relative", verdict->relative);
    tp_json_end_object(json);
}

static void write_runs(struct tp_workload_writer *writer, const struct tp_series_list *list,
                       const char *folder)
{
    struct tp_json *json = writer->json;
    tp_json_array(json, "runs");
    for (size_t i = 0; i < writer->workload->run_count; i++) {
        const struct tp_workload_run *run = &writer->workload->runs[i];
        struct tp_loss_totals losses = tp_summary_losses(&run->summary);
        const struct tp_series *begun = series_begun_by(list, i);
        bool recorded = run->summary.processes.count > 0;
        tp_json_object(json, NULL);
        tp_json_uint(json, "time", run->wall_ns / TP_NS_PER_SECOND);
        tp_json_string(json, "commit", run->commit);
        tp_json_string(json, "gpu", run->gpu_model);
        tp_json_string(json, "file", relative_path(run->path, folder));
        tp_json_string(json, "problem", bare_problem(run));
        tp_json_bool(json, "failed", run->failed);
        tp_json_bool(json, "first", begun);
        tp_json_string(json, "mismatch", begun ? begun->mismatch : NULL);
        write_verdict(json, &writer->verdicts[i]);
        tp_json_bool(json, "estimated", is_estimated(&run->summary));
        tp_write_figure(json, "work", run->has_work ? run->work : NAN);
        tp_write_figure(json, "coverage", recorded ? tp_loss_coverage(&losses) : NAN);
        tp_write_figure(json, "lost", recorded ? (double)losses.dropped + (double)losses.untimed : NAN);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

static void write_causes(struct tp_json *json, const struct tp_differences *causes)
{
    tp_json_array(json, "causes");
    for (size_t i = 0; i < causes->count; i++) {
        tp_json_object(json, NULL);
        tp_json_string(json, "what", causes->items[i].what);
        tp_json_string(json, "before", causes->items[i].before);
        tp_json_string(json, "after", causes->items[i].after);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

static void write_change(struct tp_workload_writer *writer, size_t track, const struct tp_period *period)
{
    struct tp_json *json = writer->json;
    const struct tp_change *change = &period->change;
    tp_json_object(json, NULL);
    tp_write_index(json, "track", track);
    tp_json_string(json, "kind", tp_change_kind_names[change->kind]);
    tp_json_uint(json, "run", period->first);
    tp_json_uint(json, "previous", period->previous);
    tp_json_bool(json, "gradual", period->gradual);
    tp_json_bool(json, "undone", period->undone);
    tp_json_bool(json, "regression", change->regression);
    tp_write_figure(json, "before", change->before.time_ns);
    tp_write_figure(json, "after", change->after.time_ns);
    tp_write_figure(json, "count_before", change->before.count);
    tp_write_figure(json, "count_after", change->after.count);
    tp_write_figure(json, "effect", change->effect_ns);
    tp_write_figure(json, "relative", change->kind == TP_CHANGE_NEW ? NAN : change->relative);
    tp_write_figure(json, "share",
                    track == TP_STEP
                        ? change->relative
                        : change->effect_ns / writer->workload->runs[period->previous].total.time_ns);
    tp_json_bool(json, "per_run_changed", change->per_run_changed);
    tp_json_bool(json, "count_changed", change->count_changed);
    write_causes(json, &change->causes);
    tp_refer_to_frame(writer->json, "frame", &writer->frames, change->line);
    char *counterpart = change->counterpart ? tp_unique_kernel_name(writer->kernel_names, change->counterpart,
                                                                    TP_SHORT_NAME_WIDTH)
                                            : NULL;
    tp_json_string(json, "counterpart", counterpart);
    free(counterpart);
    if (track == TP_STEP)
        tp_write_step_causes(writer, period);
    tp_json_end_object(json);
}

static void write_track_changes(struct tp_workload_writer *writer, size_t track, const struct tp_trend *trend)
{
    for (size_t i = 0; i < trend->periods.count; i++)
        if (trend->periods.items[i].change.kind != TP_CHANGE_NONE)
            write_change(writer, track, &trend->periods.items[i]);
}

static void write_ranks(struct tp_workload_writer *writer)
{
    const struct tp_workload *workload = writer->workload;
    const struct tp_summary *summary =
        writer->newest == TP_NO_RUN ? NULL : &workload->runs[writer->newest].summary;
    struct tp_ranks ranks =
        summary ? tp_summary_ranks(summary, workload->phases == TP_IN_STEADY) : (struct tp_ranks){0};
    tp_write_ranks(writer->json, summary ? summary->names : NULL, &ranks);
    tp_ranks_release(&ranks);
}

static size_t newest_sound_run(const struct tp_workload *workload)
{
    for (size_t run = workload->run_count; run-- > 0;)
        if (!workload->runs[run].problem)
            return run;
    return TP_NO_RUN;
}

static void write_identity(struct tp_workload_writer *writer)
{
    const struct tp_workload *workload = writer->workload;
    char *name = workload->branch[0] ? tp_sprintf("%s (%s)", workload->name, workload->branch) : NULL;
    tp_json_string(writer->json, "name", name ? name : workload->name);
    free(name);
    tp_write_index(writer->json, "newest", writer->newest);
    tp_json_bool(writer->json, "per_work",
                 writer->newest != TP_NO_RUN && workload->runs[writer->newest].has_work);
    tp_json_bool(writer->json, "per_step", workload->per_step);
    tp_json_bool(writer->json, "with_warm_up", workload->phases & TP_IN_WARM_UP);
}

static void write_workload(struct tp_json *json, const struct tp_workload *workload, const char *folder,
                           double threshold)
{
    struct tp_workload_writer writer = {.json = json,
                                        .workload = workload,
                                        .kernel_names = tp_workload_kernel_names(workload),
                                        .newest = newest_sound_run(workload)};
    struct tp_series_list list = tp_split_series(workload);
    struct tp_trend total = tp_find_trend(workload, &list, TP_ALL_KERNELS, threshold);
    writer.trends = tp_alloc(workload->track_count, sizeof *writer.trends);
    for (size_t track = 0; track < workload->track_count; track++)
        writer.trends[track] = tp_find_trend(workload, &list, track, threshold);
    writer.verdicts = tp_judge_runs(workload, writer.trends, &total, threshold);
    struct tp_trend step = tp_find_step_trend(workload, &list, writer.verdicts, threshold);

    tp_json_object(json, NULL);
    write_identity(&writer);
    write_runs(&writer, &list, folder);
    tp_json_object(json, "total");
    tp_write_trend(&writer, TP_ALL_KERNELS, &total);
    tp_json_end_object(json);
    tp_write_step_trend(&writer, &step);
    tp_json_array(json, "changes");
    write_track_changes(&writer, TP_STEP, &step);
    write_track_changes(&writer, TP_ALL_KERNELS, &total);
    for (size_t track = 0; track < workload->track_count; track++)
        write_track_changes(&writer, track, &writer.trends[track]);
    tp_json_end_array(json);
    tp_write_kernels(&writer);
    tp_write_stacks(&writer);
    write_ranks(&writer);
    tp_write_shared_lists(&writer);
    tp_json_end_object(json);

    for (size_t track = 0; track < workload->track_count; track++)
        tp_trend_release(&writer.trends[track]);
    free(writer.trends);
    free(writer.verdicts);
    tp_kernel_set_free(writer.kernel_names);
    tp_trend_release(&step);
    tp_trend_release(&total);
    tp_series_list_release(&list);
}

void tp_write_dashboard_data(struct tp_buffer *out, const struct tp_history *history, const char *folder,
                             double threshold)
{
    struct tp_json json = {.out = out};
    tp_json_object(&json, NULL);
    tp_write_figure(&json, "threshold", threshold);
    tp_json_array(&json, "skipped");
    for (size_t i = 0; i < history->skipped.count; i++) {
        tp_json_object(&json, NULL);
        tp_json_string(&json, "file", relative_path(history->skipped.items[i].path, folder));
        tp_json_string(&json, "reason", history->skipped.items[i].reason);
        tp_json_end_object(&json);
    }
    tp_json_end_array(&json);
    tp_json_array(&json, "workloads");
    for (size_t i = 0; i < history->workloads.count; i++)
        write_workload(&json, &history->workloads.items[i], folder, threshold);
    tp_json_end_array(&json);
    tp_json_end_object(&json);
}
