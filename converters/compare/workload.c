// A run is sound unless it failed or its recording lost too much. A kernel's time is the sum of its rows,
// each with its outliers clipped. The rows stay packed in their summaries, and an index finds those of a
// kernel.
#include "converters/compare/workload.h"

#include "common/label_list.h"
#include "converters/knowledge/naming.h"
#include "converters/query/losses.h"
#include "converters/query/ranks.h"
#include "converters/util/median.h"

// Of all runs made. A smaller loss moves no figure by as much as its noise.
#define HEAVY_LOSS 0.01
// With less of its kernels' time in steady steps, a program's real work precedes its loop.
#define LEAST_STEADY_SHARE 0.05
// How much one run is taken to vary when a kernel ran too seldom to tell.
#define LONE_RUN_SHARE 0.01
#define LONE_RUN_NS 500.0

struct tp_kernel_row {
    const struct tp_packed_table *table;
    const struct tp_packed_row *stored;
    bool beside;
};

static const char *label_or(const struct tp_summary *summary, const char *key, const char *otherwise)
{
    const char *value = tp_summary_label(summary, key);
    return tp_names_text(summary->names, value ? value : otherwise);
}

void tp_summary_workload(const struct tp_summary *summary, const char **name, const char **branch)
{
    // Process ids are random, so the first process is no steady choice among several commands.
    const char *command = NULL;
    TP_EACH(process, summary->processes)
        if (!command || strcmp((*process)->header->command, command) < 0)
            command = (*process)->header->command;
    *name = label_or(summary, "workload", command ? command : "(unnamed)");
    *branch = label_or(summary, "branch", "");
}

uint64_t tp_summary_wall_ns(const struct tp_summary *summary)
{
    if (!summary->processes.count)
        return summary->failures.count ? summary->failures.items[0].wall_ns : 0;
    uint64_t wall_ns = UINT64_MAX;
    TP_EACH(process, summary->processes)
        wall_ns = TP_MIN(wall_ns, (*process)->wall_ns);
    return wall_ns;
}

static const char *gpu_models(const struct tp_summary *summary)
{
    TP_SCOPED(tp_table) models = {0};
    TP_EACH(process, summary->processes) {
        TP_EACH(device, (*process)->devices) {
            const Tpagent__Device *gpu = tp_header_device((*process)->header, device->index);
            if (gpu)
                tp_table_row(&models, &(struct tp_key){.detail = tp_names_text(summary->names, gpu->model)});
        }
    }
    tp_table_sort_observed(&models);
    TP_SCOPED(tp_buffer) text = {0};
    TP_EACH(model, models.rows)
        tp_buffer_printf(&text, "%s%s", model == models.rows.items ? "" : " and ", model->key.detail);
    return tp_names_text(summary->names, tp_buffer_string(&text));
}

static const char *failure_of(const struct tp_summary *summary)
{
    if (summary->failures.count)
        return tp_text("it failed: %s", summary->failures.items[0].reason);
    const char *trouble = NULL;
    for (size_t i = 0; !trouble && i < summary->processes.count; i++)
        trouble = tp_process_trouble(summary->processes.items[i]);
    return trouble;
}

static const char *recording_problem(const struct tp_workload_run *run, bool partial_ranks)
{
    const struct tp_summary *summary = &run->summary;
    struct tp_loss_totals losses = tp_summary_losses(summary);
    uint64_t lost = losses.dropped + losses.untimed;
    uint64_t made = losses.cupti + losses.overflow + losses.unreported;
    uint64_t timed = 0;
    TP_EACH(process, summary->processes) {
        made += (*process)->totals->runs;
        timed += tp_process_activity(*process).runs;
    }
    if ((double)lost > HEAVY_LOSS * (double)made)
        return tp_text("it lost %" PRIu64 " of %" PRIu64 " kernel runs", lost, made);
    if (!timed)
        return "it has no kernel runs";
    if (tp_summary_label(summary, "work") && !run->has_work)
        return tp_text("its work label, '%s', is not a positive number", tp_summary_label(summary, "work"));
    // The label is the whole run's. Of several values, any could be taken for it.
    TP_EACH(process, summary->processes) {
        struct tp_summary alone = tp_summary_of(summary->names, process);
        const char *label = tp_summary_label(&alone, "work");
        double work;
        if (label && !(tp_parse_work(label, &work) && work == run->work))
            return "its processes have different work labels";
    }
    TP_SCOPED(tp_ranks) ranks = tp_summary_ranks(summary, false);
    bool lacks_rank = ranks.missing.count && !partial_ranks;
    return lacks_rank ? tp_text("its rank %u is missing", ranks.missing.items->first) : NULL;
}

void tp_workload_add_run(struct tp_workload *workload, struct tp_summary *summary, const char *path)
{
    workload->runs =
        tp_grow(workload->runs, &workload->run_capacity, workload->run_count + 1, sizeof *workload->runs);
    struct tp_workload_run *run = &workload->runs[workload->run_count++];
    *run = (struct tp_workload_run){.summary = *summary,
                                    .path = path,
                                    .wall_ns = tp_summary_wall_ns(summary),
                                    .commit = label_or(summary, "commit", ""),
                                    .gpu_model = gpu_models(summary),
                                    .gpu_state = tp_gpu_state_of(summary),
                                    .problem = failure_of(summary)};
    run->has_work = tp_parse_work(label_or(summary, "work", ""), &run->work);
    run->units = run->work = run->has_work ? run->work : 1;
    run->failed = run->problem != NULL;
    if (!run->failed)
        run->problem = recording_problem(run, workload->partial_ranks);
    *summary = (struct tp_summary){.names = summary->names};
}

// Outliers are clipped row by row: a kernel's large shapes are no outliers among its small ones.
static struct tp_measures clip_outliers(const struct tp_row *row)
{
    double mean_ns = 0;
    double variance = 0;
    tp_stats_typical(&row->stats, &mean_ns, &variance);
    if (row->stats.count < TP_FEWEST_FOR_SPREAD)
        variance = fmax(variance, pow(LONE_RUN_SHARE * mean_ns + LONE_RUN_NS, 2));
    double count = row->sum.count;
    return (struct tp_measures){.count = count,
                                .ns = mean_ns * count,
                                .variance = variance / (double)row->stats.count * count * count};
}

static size_t first_row(const struct tp_workload_run *run, const char *kernel)
{
    size_t i;
    TP_FIRST_WHERE(i, run->rows.count,
                   (uintptr_t)run->rows.items[i].stored->key->kernel >= (uintptr_t)kernel);
    return i;
}

static bool has_row(const struct tp_workload_run *run, size_t i, const char *kernel)
{
    return i < run->rows.count && run->rows.items[i].stored->key->kernel == kernel;
}

// Each process's own, so keys may repeat. Kinds of step are joined.
static struct tp_table rows_of(const struct tp_workload_run *run, const struct tp_kernel_figures *figures)
{
    const char *kernel = figures->name;
    const struct tp_kernel_row *index = run->rows.items;
    struct tp_table table = {.steps = run->units};
    struct tp_row row = {0};
    for (size_t i = first_row(run, kernel); has_row(run, i, kernel);) {
        const struct tp_packed_table *process = index[i].table;
        TP_SCOPED(tp_table) own = {0};
        for (; has_row(run, i, kernel) && index[i].table == process; i++) {
            if (index[i].beside != figures->beside)
                continue;
            tp_unpack_row(process, index[i].stored, &row);
            row.key = tp_key_by(&row.key, ~TP_BY_KIND);
            tp_table_add(&own, &row.key, &row);
        }
        TP_EACH(joined, own.rows)
            TP_PUSH(table.rows, *joined);
        own.rows.count = 0;
    }
    tp_stats_release(&row.stats);
    return table;
}

// Sums the kernel's clipped rows, and notes the largest.
static struct tp_measures sum_kernel(const struct tp_workload_run *run, struct tp_kernel_figures *kernel)
{
    TP_SCOPED(tp_table) table = rows_of(run, kernel);
    double top_ns = 0;
    TP_EACH(row, table.rows) {
        row->sum = clip_outliers(row);
        if (row->sum.ns >= top_ns) {
            top_ns = row->sum.ns;
            kernel->top = row->key;
        }
    }
    return tp_table_total(&table);
}

// whole is of all stages, with the variance of its estimate.
static void set_figures(struct tp_kernel_figures *figures, const struct tp_measures *clipped,
                        const struct tp_measures *whole)
{
    figures->count = clipped->count;
    figures->time_ns = clipped->ns;
    figures->whole_count = whole->count;
    figures->per_run_error = clipped->ns > 0 ? sqrt(clipped->variance) / clipped->ns : 0;
    figures->count_error = whole->ns > 0 ? sqrt(whole->variance) / whole->ns : 0;
}

// Sets the run's rows. Returns its sums by kernel over all stages, without an autotuner's runs in the counts.
static struct tp_table index_rows(struct tp_workload_run *run, const struct tp_workload *workload)
{
    TP_SCOPED(tp_table) stages = {0};
    TP_EACH(process, run->summary.processes) {
        const struct tp_packed_table *table = &(*process)->tables[TP_KERNEL_ROWS];
        tp_add_rows(&stages, *process, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(stage), TP_IN_ANY_STAGE);
        TP_EACH(stored, table->rows)
            if (workload->phases & (1U << stored->key->stage))
                TP_PUSH(run->rows,
                        (struct tp_kernel_row){table, stored, workload->by_loop && stored->key->beside});
    }
    TP_SORT_BY(row, run->rows, (uintptr_t)row->stored->key->kernel);
    TP_EACH(row, stages.rows)
        if (row->key.stage == TP_STAGE_AUTOTUNING)
            row->sum.count = 0;
    return tp_table_by(&stages, TP_BY(kernel));
}

static struct tp_measures with_count(struct tp_measures runs, double count)
{
    struct tp_measures scaled = {0};
    tp_measures_add(&scaled, &runs, runs.count > 0 ? count / runs.count : 0);
    return scaled;
}

// The runs of a step that was not seen to end are filed outside the steps, and belong to the main loop. Such
// steps are taken to be like the others.
static void add_unfiled_steps(struct tp_workload_run *run, struct tp_kernel_figures *kernel,
                              struct tp_measures clipped[2])
{
    double steps = (double)run->steps.profile.steady_steps, unfiled = steps - run->steps.main_covered;
    double each = clipped[false].count / run->steps.main_covered;
    bool runs_beside = clipped[true].count > ceil(each) * unfiled;
    if (!runs_beside && clipped[true].count > 0) {
        for (size_t i = first_row(run, kernel->name); has_row(run, i, kernel->name); i++)
            run->rows.items[i].beside = false;
        clipped[false] = sum_kernel(run, kernel);
    }
    clipped[true] = with_count(clipped[true], runs_beside ? clipped[true].count - round(each * unfiled) : 0);
    if (runs_beside || each == round(each))
        clipped[false] = with_count(clipped[false], each * steps);
}

static void sum_run(struct tp_workload_run *run, const struct tp_workload *workload)
{
    TP_SCOPED(tp_table) wholes = index_rows(run, workload);
    TP_SCOPED(tp_table) errors = tp_query(&run->summary, TP_VARIANCE_ROWS, TP_BY(kernel), TP_IN_ANY_STAGE);
    struct tp_measures all_clipped = {0};
    struct tp_measures all_whole = {.ns = tp_table_total(&wholes).ns,
                                    .variance = tp_table_row(&errors, &(struct tp_key){0})->sum.variance};
    TP_EACH(whole, wholes.rows) {
        struct tp_kernel_figures parts[] = {{.name = whole->key.kernel},
                                            {.name = whole->key.kernel, .beside = true}};
        struct tp_measures clipped[] = {sum_kernel(run, &parts[false]), sum_kernel(run, &parts[true])};
        if (workload->by_loop && run->steps.main_covered > 0)
            add_unfiled_steps(run, &parts[false], clipped);
        whole->sum.variance = tp_table_row(&errors, &whole->key)->sum.variance;
        bool is_judged = !tp_is_communication_kernel(whole->key.kernel);
        all_whole.count += is_judged && clipped[false].count + clipped[true].count > 0 ? whole->sum.count : 0;
        TP_EACH_IN(kernel, parts, TP_COUNT(parts)) {
            const struct tp_measures *own = &clipped[kernel->beside];
            if (own->count <= 0)
                continue;
            set_figures(kernel, own, &whole->sum);
            kernel->whole_count = kernel->beside ? own->count : kernel->whole_count;
            TP_PUSH(run->kernels, *kernel);
            if (!is_judged)
                continue;
            tp_measures_add(&all_clipped, own, 1);
            run->top_time_ns = fmax(run->top_time_ns, kernel->time_ns);
        }
    }
    set_figures(&run->total, &all_clipped, &all_whole);
}

// Where steps are sampled, or runs are recorded in windows, the counts are only estimates anyway.
static bool files_runs_by_step(const struct tp_workload_run *run)
{
    const struct tp_step_profile *profile = &run->steps.profile;
    return run->steps.main_covered > 0 && profile->run_steps > 0 && !profile->leader->steps.sample &&
           !run->has_work;
}

static bool has_little_steady_time(const struct tp_summary *summary)
{
    return tp_kernel_total(summary, TP_IN_STEADY).ns <
           LEAST_STEADY_SHARE * tp_kernel_total(summary, TP_IN_STEADY | TP_IN_WARM_UP).ns;
}

void tp_sum_kernels(struct tp_workload *workload)
{
    workload->phases = TP_IN_STEADY;
    for (size_t i = workload->run_count, sound = 0; i-- > 0 && sound <= TP_MAX_BASELINE_RUNS;) {
        if (workload->runs[i].problem)
            continue;
        sound++;
        if (has_little_steady_time(&workload->runs[i].summary))
            workload->phases |= TP_IN_WARM_UP;
    }
    // One run that cannot be divided would show as a change of every kernel that also runs beside the loop.
    workload->by_loop = workload->phases == TP_IN_STEADY;
    TP_EACH_IN(run, workload->runs, workload->run_count)
        workload->by_loop &= files_runs_by_step(run) || run->problem;
    TP_EACH_IN(run, workload->runs, workload->run_count)
        sum_run(run, workload);
}

void tp_workload_release(struct tp_workload *workload)
{
    TP_EACH_IN(run, workload->runs, workload->run_count) {
        tp_summary_release(&run->summary);
        tp_step_profile_release(&run->steps.profile);
        tp_run_times_release(&run->steps.times);
        free(run->kernels.items);
        free(run->rows.items);
    }
    free(workload->runs);
    free(workload->tracks);
}

struct tp_kernel_set *tp_workload_kernel_names(const struct tp_workload *workload)
{
    struct tp_kernel_set *names = tp_kernel_set_new();
    for (size_t i = 0; i < workload->run_count; i++)
        TP_EACH(kernel, workload->runs[i].kernels)
            tp_kernel_set_add(names, kernel->name);
    return names;
}

const struct tp_kernel_figures *tp_run_figures(const struct tp_workload_run *run, size_t track)
{
    static const struct tp_kernel_figures absent = {0};
    if (track == TP_ALL_KERNELS)
        return &run->total;
    const struct tp_kernel_figures *kernels = run->kernels.items;
    // Most runs have every track so far.
    size_t place = track;
    if (place >= run->kernels.count || kernels[place].track != track)
        TP_FIRST_WHERE(place, run->kernels.count, kernels[place].track >= track);
    return place < run->kernels.count && kernels[place].track == track ? &kernels[place] : &absent;
}

struct tp_table tp_track_rows(const struct tp_workload_run *run, size_t track)
{
    TP_SCOPED(tp_table) rows = rows_of(run, tp_run_figures(run, track));
    return tp_table_by(&rows, TP_BY_ALL);
}

struct tp_stats tp_track_stats(const struct tp_workload_run *run, size_t track)
{
    TP_SCOPED(tp_table) rows = rows_of(run, tp_run_figures(run, track));
    struct tp_stats all = {0};
    TP_EACH(row, rows.rows)
        tp_stats_merge(&all, &row->stats);
    return all;
}

bool tp_all_have_steps(const struct tp_workload *workload, struct tp_run_set runs, size_t other)
{
    for (size_t i = 0; i < runs.count; i++)
        if (!workload->runs[runs.indices[i]].steps.profile.has_steps)
            return false;
    return workload->runs[other].steps.profile.has_steps;
}

tp_track_list tp_tracks_in(const struct tp_workload *workload, struct tp_run_set runs, size_t other)
{
    tp_track_list tracks = {0};
    for (size_t i = 0; i <= runs.count; i++) {
        const struct tp_workload_run *run = &workload->runs[i < runs.count ? runs.indices[i] : other];
        TP_EACH(kernel, run->kernels)
            TP_PUSH(tracks, kernel->track);
    }
    TP_SORT(tracks, tp_compare_uint64);
    size_t kept = 0;
    TP_EACH(track, tracks)
        if (!kept || *track != tracks.items[kept - 1])
            tracks.items[kept++] = *track;
    tracks.count = kept;
    return tracks;
}
