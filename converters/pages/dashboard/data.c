// A history as the JSON that the scripts in page/ draw. Each workload has its runs, the trends of its step
// and of all its kernels, their changes, each kernel's page, and the newest sound run's job, flame graph and
// ranks. Runs and kernels are referred to by their index and their track.
#include "converters/findings/cause_text.h"
#include "converters/findings/explain.h"
#include "converters/pages/dashboard/dashboard.h"
#include "converters/pages/shared/page.h"
#include "converters/query/losses.h"
#include "converters/render/json_parts.h"

enum {
    SHOWN_COSTS = 8,
    // Shapes or launching lines of a kernel. One more row sums the rest.
    MAX_BREAKDOWN_ROWS = 12,
};

struct writer {
    struct tp_json *json;
    const struct tp_workload *workload;
    const struct tp_trends *trends;
    struct tp_kernel_set *kernel_names;
    // Lists for tp_place_in.
    struct tp_map frames;
    struct tp_map builds;
    // How many kernels have had each name.
    struct tp_map name_uses;
};

static const char *relative_path(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    while (length && folder[length - 1] == '/')
        length--;
    bool is_inside = strncmp(path, folder, length) == 0 && path[length] == '/';
    return is_inside ? path + length + strspn(path + length, "/") : path;
}

static const char *short_name(struct writer *writer, const char *kernel)
{
    return kernel ? tp_temporary(tp_unique_kernel_name(writer->kernel_names, kernel, TP_SHORT_NAME_WIDTH))
                  : NULL;
}

// Its kinds of step, and the share of its time without work.
static void write_load(struct tp_json *json, const struct tp_workload_run *run)
{
    const struct tp_step_profile *steps = run->problem ? &(struct tp_step_profile){0} : &run->steps.profile;
    TP_SCOPED(tp_kind_profiles) kinds = tp_summary_kinds(&run->summary, steps);
    tp_write_kinds(json, &kinds, false);
    // An older summary lists no kinds, and does not know that time.
    const struct tp_process_summary *leader = steps->has_steps ? steps->leader : NULL;
    tp_write_figure(json, "no_work",
                    leader && leader->steps.n_kinds
                        ? (double)leader->steps.no_work_ns / (double)leader->totals->elapsed_ns
                        : NAN);
}

static void write_job(struct tp_json *json, const struct tp_workload_run *run, bool with_causes)
{
    TP_SCOPED(tp_whole_job) job = tp_summary_whole_job(&run->summary);
    tp_write_job(json, &job, with_causes);
}

// Why the first run of a series cannot be compared with the sound runs before it, or NULL.
static const char *mismatch_of(const struct writer *writer, size_t run)
{
    const struct tp_judgement *judgements = writer->trends->judgements;
    if (judgements[run].series < 2 || judgements[run].baseline.count)
        return NULL;
    struct tp_few_runs before = tp_last_baseline(judgements, run);
    TP_SCOPED(tp_comparison)
    comparison = tp_compare(writer->workload, TP_RUN_SET(before), tp_one_run(&run), 0);
    return comparison.refusal;
}

static void write_verdict(struct tp_json *json, const struct tp_judgement *judgement)
{
    const struct tp_step_change *step = &judgement->reading.step;
    TP_JSON_OBJECT_IF(json, "verdict", judgement->baseline.count) {
        tp_json_bool(json, "regression", step->verdict == TP_VERDICT_REGRESSION);
        tp_json_bool(json, "inconclusive", step->verdict == TP_VERDICT_INCONCLUSIVE);
        tp_json_string(json, "of",
                       judgement->reading.by_step             ? "step"
                       : step->change.track == TP_ALL_KERNELS ? "GPU time"
                                                              : "a kernel");
        tp_json_string(json, "kind", tp_change_kind_names[step->change.kind]);
        tp_write_figure(json, "relative", step->change.relative);
        tp_write_figure(json, "low", judgement->reading.by_step ? step->low : NAN);
        tp_write_figure(json, "high", judgement->reading.by_step ? step->high : NAN);
        tp_json_uint(json, "tries", judgement->repeats.count);
    }
}

static void write_run(const struct writer *writer, size_t index, const char *folder)
{
    struct tp_json *json = writer->json;
    const struct tp_workload_run *run = &writer->workload->runs[index];
    const struct tp_judgement *judgement = &writer->trends->judgements[index];
    const struct tp_summary *summary = &run->summary;
    struct tp_loss_totals losses = tp_summary_losses(summary);
    bool recorded = summary->processes.count > 0, estimated = false;
    TP_EACH(process, summary->processes)
        estimated |= tp_is_windowed((*process)->header);
    // The page says "failed" itself.
    const char *failure = summary->failures.count ? summary->failures.items[0].reason : "";
    tp_json_object(json, NULL);
    tp_json_uint(json, "time", run->wall_ns / TP_NS_PER_SECOND);
    tp_json_string(json, "commit", run->commit);
    tp_json_string(json, "gpu", run->gpu_model);
    tp_json_string(json, "file", relative_path(run->path, folder));
    tp_json_string(json, "problem", failure[0] ? failure : run->problem);
    tp_json_bool(json, "failed", run->failed);
    tp_json_bool(json, "first", !run->problem && !judgement->baseline.count);
    tp_json_string(json, "mismatch", mismatch_of(writer, index));
    tp_json_uint(json, "series", judgement->series);
    tp_json_string(json, "accepted", run->accepted);
    const char *name, *branch;
    tp_summary_workload(summary, &name, &branch);
    tp_json_string(json, "inherited",
                   branch == writer->workload->branch ? NULL
                   : branch[0]                        ? branch
                                                      : "the trunk");
    write_verdict(json, judgement);
    tp_json_bool(json, "estimated", estimated);
    tp_write_figure(json, "work", run->has_work ? run->work : NAN);
    tp_write_figure(json, "coverage", recorded ? tp_loss_coverage(&losses) : NAN);
    tp_write_figure(json, "lost", recorded ? (double)losses.dropped + (double)losses.untimed : NAN);
    write_load(json, run);
    write_job(json, run, false);
    tp_json_end_object(json);
}

// A figure is null where the run is unsound or lacks the kernel. A kernel has figures from its first run to
// its last.
static void write_by_run(struct writer *writer, const char *key, size_t track, bool counts)
{
    const struct tp_workload *workload = writer->workload;
    const struct tp_track *kernel = track < workload->track_count ? &workload->tracks[track] : NULL;
    size_t end = kernel ? kernel->last_run + 1 : workload->run_count;
    TP_JSON_ARRAY(writer->json, key)
        for (size_t i = kernel ? kernel->first_run : 0; i < end; i++) {
            const struct tp_workload_run *run = &workload->runs[i];
            const struct tp_kernel_figures *figures = tp_run_figures(run, track);
            if (run->problem || (kernel && !figures->count))
                tp_json_null(writer->json, NULL);
            else if (track == TP_STEP)
                tp_write_figure(writer->json, NULL, run->steps.profile.has_steps ? tp_step_ns(run) : NAN);
            else
                tp_write_figure(writer->json, NULL, counts ? figures->count : figures->time_ns);
        }
}

static void write_trend(struct writer *writer, size_t track, const tp_run_periods *trend)
{
    struct tp_json *json = writer->json;
    write_by_run(writer, "time", track, false);
    TP_JSON_ARRAY(json, "bands")
        TP_EACH(period, *trend) {
            // One run says nothing of the noise between runs.
            if (period->band.center <= 0 || period->first == period->last)
                continue;
            TP_JSON_OBJECT(json, NULL) {
                tp_json_uint(json, "first", period->first);
                tp_json_uint(json, "last", period->last);
                tp_write_figure(json, "center", period->band.center);
                tp_write_figure(json, "noise", period->band.center * period->band.noise);
            }
        }
}

// Its time and ledger in each run, and the newest run's largest costs.
static void write_step(struct writer *writer, const struct tp_run_steps *newest)
{
    struct tp_json *json = writer->json;
    TP_JSON_OBJECT_IF(json, "step", writer->trends->step.count) {
        write_trend(writer, TP_STEP, &writer->trends->step);
        TP_JSON_OBJECT(json, "entries")
            for (enum tp_entry entry = 0; entry <= TP_ENTRY_OWN; entry++)
                TP_JSON_ARRAY(json, tp_entry_names[entry])
                    TP_EACH_IN(run, writer->workload->runs, writer->workload->run_count) {
                        bool known =
                            !run->problem && run->steps.profile.has_steps && run->steps.profile.has_ledger;
                        tp_write_figure(json, NULL, known ? tp_entry_ns(run, entry) : NAN);
                    }
        size_t count = newest->profile.has_steps ? newest->profile.costs.rows.count : 0;
        TP_JSON_ARRAY(json, "costs")
            TP_EACH_IN(cost, newest->profile.costs.rows.items, TP_MIN(count, (size_t)SHOWN_COSTS))
                TP_JSON_OBJECT(json, NULL) {
                    tp_json_string(json, "entry", tp_entry_names[tp_entry_of(cost->key.cause)]);
                    tp_json_string(json, "text", tp_cause_text(&cost->key));
                    tp_write_figure(json, "time", cost->sum.ns * newest->scale);
                }
    }
}

static void write_step_causes(struct writer *writer, const struct tp_run_period *period)
{
    struct tp_json *json = writer->json;
    const struct tp_workload_run *before = &writer->workload->runs[period->step.typical];
    const struct tp_workload_run *after = &writer->workload->runs[period->first];
    enum tp_entry order[TP_ENTRIES];
    bool known = before->steps.profile.has_ledger && after->steps.profile.has_ledger;
    tp_json_uint(json, "typical", period->step.typical);
    tp_write_figure(json, "low", period->step.low);
    tp_write_figure(json, "high", period->step.high);
    TP_JSON_ARRAY(json, "entries")
        for (size_t i = 0, count = known ? tp_entries_by_change(before, after, order) : 0; i < count; i++)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "entry", tp_entry_names[order[i]]);
                tp_write_figure(json, "effect", tp_entry_ns(after, order[i]) - tp_entry_ns(before, order[i]));
            }
    TP_FREED struct tp_finding_list findings =
        tp_explain_steps(writer->workload, &period->step, period->first, writer->kernel_names);
    TP_JSON_ARRAY(json, "findings")
        TP_EACH(finding, findings.list)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "title", finding->title);
                TP_JSON_ARRAY(json, "details")
                    TP_EACH(detail, finding->details)
                        tp_json_string(json, NULL, *detail);
                tp_refer_to_frame(json, "frame", &writer->frames, finding->stack);
            }
}

static void write_changes(struct writer *writer, size_t track, const tp_run_periods *trend)
{
    struct tp_json *json = writer->json;
    TP_EACH(period, *trend) {
        const struct tp_change *change = &period->step.change;
        if (change->kind == TP_CHANGE_NONE)
            continue;
        double whole_ns = writer->workload->runs[period->previous].total.time_ns;
        tp_json_object(json, NULL);
        tp_optional_int(json, "track", track < writer->workload->track_count, (int64_t)track);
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
        tp_write_figure(json, "share", track == TP_STEP ? change->relative : change->effect_ns / whole_ns);
        tp_json_bool(json, "per_run_changed", change->per_run_changed);
        tp_json_bool(json, "count_changed", change->count_changed);
        tp_differences_json(json, "causes", "what", change->causes);
        tp_refer_to_frame(json, "frame", &writer->frames, change->line);
        tp_json_string(json, "counterpart", short_name(writer, change->counterpart));
        if (track == TP_STEP)
            write_step_causes(writer, period);
        tp_json_end_object(json);
    }
}

static bool has_kernel(const struct tp_workload_run *run, size_t track)
{
    return !run->problem && tp_run_figures(run, track)->count > 0;
}

static void write_buckets(struct tp_json *json, const struct tp_stats *stats)
{
    TP_JSON_ARRAY(json, "buckets")
        for (size_t i = 0; i < stats->bucket_count; i++)
            tp_json_int64s(json, NULL, (int64_t[]){stats->buckets[i].index, (int64_t)stats->buckets[i].count},
                           2);
}

static struct tp_key by_line_number(struct tp_names *names, const struct tp_row *row)
{
    const struct tp_call *call = tp_user_call(row->key.stack);
    if (!call)
        return (struct tp_key){0};
    struct tp_call line = {.function = call->function, .file = call->file, .line = call->line};
    return (struct tp_key){.stack = tp_names_call(names, line)};
}

// Stacks that lead to the same line are one row, with the library's function in other. Ranks may have
// different texts for that line, and the first is shown.
static struct tp_table by_line(const struct tp_table *rows, struct tp_names *names)
{
    TP_SCOPED(tp_table) joined = tp_join_rows(rows, names, by_line_number);
    struct tp_table groups = {0};
    TP_EACH(row, joined.rows) {
        struct tp_place place = tp_place_of(row->key.stack);
        tp_table_add(&groups, &(struct tp_key){.stack = place.line, .other = place.library}, row);
    }
    return groups;
}

static struct tp_key to_rest(struct tp_names *names, const struct tp_row *row)
{
    (void)row;
    return (struct tp_key){.detail = tp_names_text(names, TP_OVERFLOW_NAME)};
}

// Releases groups.
static void write_breakdown(struct writer *writer, const char *key, struct tp_names *names,
                            struct tp_table groups)
{
    struct tp_json *json = writer->json;
    size_t count = groups.rows.count;
    tp_table_sort_observed(&groups);
    tp_table_trim(&groups, MAX_BREAKDOWN_ROWS, names, to_rest);
    TP_JSON_ARRAY(json, key)
        TP_EACH(row, groups.rows)
            TP_JSON_OBJECT(json, NULL) {
                tp_facts_json(json, "facts", row->key.shape);
                tp_refer_to_frame(json, "frame", &writer->frames, row->key.stack);
                if (row->key.other)
                    tp_refer_to_frame(json, "library", &writer->frames, row->key.other);
                tp_json_uint(json, "count", row->stats.count);
                tp_write_figure(json, "time", (double)row->stats.total_ns);
                if (row->key.detail)
                    tp_json_uint(json, "others", count - MAX_BREAKDOWN_ROWS);
            }
    tp_table_release(&groups);
}

// One entry for each run that compiled the kernel differently from the run before.
static void write_builds(struct writer *writer, size_t track)
{
    const struct tp_track *kernel = &writer->workload->tracks[track];
    const struct tp_key *previous = NULL;
    TP_JSON_ARRAY(writer->json, "builds")
        for (size_t i = kernel->first_run; i <= kernel->last_run; i++) {
            const struct tp_workload_run *run = &writer->workload->runs[i];
            const struct tp_key *top = &tp_run_figures(run, track)->top;
            if (!has_kernel(run, track) || (previous && previous->build == top->build))
                continue;
            previous = top;
            TP_JSON_OBJECT(writer->json, NULL) {
                tp_json_uint(writer->json, "run", i);
                tp_json_uint(writer->json, "facts",
                             tp_place_in(&writer->builds, (const void *)&top->build, sizeof(void *)));
            }
        }
}

// From the newest sound run that has it. Without one, it is left out.
static void write_kernel(struct writer *writer, size_t track)
{
    struct tp_json *json = writer->json;
    const struct tp_track *kernel = &writer->workload->tracks[track];
    const struct tp_workload_run *runs = writer->workload->runs;
    size_t newest = kernel->last_run;
    while (!has_kernel(&runs[newest], track))
        if (newest-- == kernel->first_run)
            return;
    tp_json_object(json, NULL);
    tp_json_uint(json, "track", track);
    // A renumbered kernel can take over the name of one that vanished, and links need to tell them apart.
    const char *where = kernel->beside ? " (beside)" : "", *key = tp_text("%s%s", kernel->name, where);
    size_t *uses = tp_map_value(&writer->name_uses, key, strlen(key), sizeof *uses);
    tp_json_string(json, "key", ++*uses > 1 ? tp_text("%s #%zu", key, *uses) : key);
    tp_json_string(json, "name", kernel->name);
    tp_json_string(json, "short", tp_text("%s%s", short_name(writer, kernel->name), where));
    tp_json_bool(json, "beside", kernel->beside);
    tp_json_bool(json, "communication", kernel->communication);
    tp_json_uint(json, "first", kernel->first_run);
    const tp_run_periods *trend = &writer->trends->kernels.items[track];
    write_trend(writer, track, trend);
    write_by_run(writer, "count", track, true);
    tp_json_uint(json, "newest", newest);
    TP_SCOPED(tp_stats) stats = tp_track_stats(&runs[newest], track);
    tp_json_uint(json, "p50", tp_stats_quantile(&stats, 0.5));
    tp_json_uint(json, "p99", tp_stats_quantile(&stats, 0.99));
    tp_json_uint(json, "max", stats.max_ns);
    write_buckets(json, &stats);

    // The distribution from just before the last change, to set beside the newest.
    const struct tp_run_period *last = &trend->items[trend->count - 1];
    enum tp_change_kind kind = last->step.change.kind;
    if ((kind == TP_CHANGE_SLOWER || kind == TP_CHANGE_FASTER) && has_kernel(&runs[last->previous], track)) {
        TP_SCOPED(tp_stats) earlier = tp_track_stats(&runs[last->previous], track);
        TP_JSON_OBJECT(json, "earlier") {
            tp_json_uint(json, "run", last->previous);
            write_buckets(json, &earlier);
        }
    }
    struct tp_names *names = runs[newest].summary.names;
    TP_SCOPED(tp_table) rows = tp_track_rows(&runs[newest], track);
    write_breakdown(writer, "shapes", names, tp_table_by(&rows, TP_BY(shape)));
    write_breakdown(writer, "lines", names, by_line(&rows, names));
    write_builds(writer, track);
    tp_json_end_object(json);
}

static void write_flame_and_ranks(struct writer *writer, const struct tp_workload_run *run)
{
    unsigned stages = writer->workload->phases;
    TP_SCOPED(tp_map) tracks = {0};
    TP_EACH(kernel, run->kernels)
        if (kernel->beside)
            tp_set_track(&tracks, kernel->name, kernel->track);
    // A kernel that runs in both leads to its page for the main loop.
    TP_EACH(kernel, run->kernels)
        if (!kernel->beside)
            tp_set_track(&tracks, kernel->name, kernel->track);
    tp_write_flame(writer->json, &run->summary, stages, &tracks, &writer->frames);
    TP_SCOPED(tp_ranks) ranks = tp_summary_ranks(&run->summary, stages == TP_IN_STEADY);
    tp_write_ranks(writer->json, run->summary.names, &ranks);
}

static void write_workload(struct tp_json *json, const struct tp_workload *workload, size_t inherited,
                           const char *folder, double threshold)
{
    TP_SCOPED(tp_trends)
    trends = tp_find_trends(workload, tp_judge_runs(workload, inherited, threshold), threshold);
    struct writer writer = {json, workload, &trends, .kernel_names = tp_workload_kernel_names(workload)};
    const struct tp_workload_run none = {0}, *newest = &none;
    TP_JSON_OBJECT(json, NULL) {
        TP_JSON_ARRAY(json, "runs")
            for (size_t i = 0; i < workload->run_count; i++) {
                write_run(&writer, i, folder);
                newest = workload->runs[i].problem ? newest : &workload->runs[i];
            }
        tp_json_string(json, "name", tp_workload_title(workload));
        tp_optional_int(json, "newest", newest != &none, newest == &none ? 0 : newest - workload->runs);
        tp_json_bool(json, "per_work", newest->has_work);
        tp_json_bool(json, "per_step", workload->per_step);
        tp_json_bool(json, "with_warm_up", workload->phases & TP_IN_WARM_UP);
        TP_JSON_OBJECT(json, "total")
            write_trend(&writer, TP_ALL_KERNELS, &trends.total);
        write_step(&writer, &newest->steps);
        write_job(json, newest, true);

        tp_json_array(json, "changes");
        write_changes(&writer, TP_STEP, &trends.step);
        write_changes(&writer, TP_ALL_KERNELS, &trends.total);
        for (size_t track = 0; track < workload->track_count; track++)
            write_changes(&writer, track, &trends.kernels.items[track]);
        tp_json_end_array(json);
        TP_JSON_ARRAY(json, "kernels")
            for (size_t track = 0; track < workload->track_count; track++)
                write_kernel(&writer, track);
        write_flame_and_ranks(&writer, newest);
        tp_write_frames(json, &writer.frames);
        TP_JSON_ARRAY(json, "facts")
            TP_EACH(build, writer.builds.entries)
                tp_facts_json(json, NULL, *(const struct tp_facts *const *)build->key);
    }

    tp_kernel_set_free(writer.kernel_names);
    tp_map_release(&writer.frames);
    tp_map_release(&writer.builds);
    tp_map_release(&writer.name_uses);
}

// Borrows the baseline that the branch goes by, as it was at the branch's newest run. judged keeps the
// judgements of each parent.
static void inherit(struct tp_workload *shown, const struct tp_history *history,
                    const struct tp_workload *own, struct tp_map *judged, enum tp_judge judge,
                    double threshold)
{
    struct tp_workload *parent = tp_parent_workload(history, own->name, own->branch, own->runs->wall_ns);
    if (!parent)
        return;
    struct tp_map_entry *entry = tp_map_put(judged, (const void *)&parent, sizeof(void *));
    if (!entry->value) {
        tp_workload_measure(parent, judge, true);
        entry->value = tp_judge_runs(parent, 0, threshold);
    }
    const struct tp_workload_run *newest = &own->runs[own->run_count - 1];
    while (newest->problem && newest > own->runs)
        newest--;
    const struct tp_judgement *judgements = entry->value;
    for (size_t i = parent->run_count; !newest->problem && !shown->run_count && i-- > 0;) {
        if (!judgements[i].series || parent->runs[i].wall_ns > newest->wall_ns ||
            tp_temporary(tp_run_mismatch(&parent->runs[i], newest)))
            continue;
        TP_EACH_IN(run, judgements[i].next_baseline.indices, judgements[i].next_baseline.count)
            tp_borrow_run(shown, &parent->runs[*run]);
    }
}

bool tp_write_dashboard(const char *path, const struct tp_history *history, const char *folder,
                        enum tp_judge judge, double threshold)
{
    struct tp_map judged = {0};
    TP_SCOPED(tp_buffer) data = {0};
    struct tp_json json = {.out = &data};
    TP_JSON_OBJECT(&json, NULL) {
        tp_write_figure(&json, "threshold", threshold);
        TP_JSON_ARRAY(&json, "skipped")
            TP_EACH(file, history->skipped)
                TP_JSON_OBJECT(&json, NULL) {
                    tp_json_string(&json, "file", relative_path(file->path, folder));
                    tp_json_string(&json, "reason", file->reason);
                }
        TP_JSON_ARRAY(&json, "workloads")
            TP_EACH(own, history->workloads) {
                TP_BORROWED struct tp_workload shown = {.name = own->name, .branch = own->branch};
                inherit(&shown, history, own, &judged, judge, threshold);
                size_t inherited = shown.run_count;
                TP_EACH_IN(run, own->runs, own->run_count)
                    tp_borrow_run(&shown, run);
                tp_workload_measure(&shown, judge, true);
                write_workload(&json, &shown, inherited, folder, threshold);
            }
    }
    tp_map_free(&judged, free);
    return tp_write_page(path, "", tp_embedded_dashboard_scripts, tp_buffer_string(&data));
}
