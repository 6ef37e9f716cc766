#include "converters/compare/workload.h"

#include "common/label_list.h"
#include "converters/knowledge/naming.h"
#include "converters/profile/query.h"
#include "converters/query/losses.h"
#include "converters/query/ranks.h"
#include "converters/util/buffer.h"

#include <inttypes.h>
#include <math.h>

// Of all runs made.
#define HEAVY_LOSS 0.01
// A program that compiles something just before it ends leaves less than this share of its time as steady.
#define LEAST_STEADY_SHARE 0.05
// How much one run is taken to vary when a kernel ran too seldom to tell.
#define LONE_RUN_SHARE 0.01
#define LONE_RUN_NS 500.0

enum {
    FEWEST_RUNS_FOR_VARIANCE = 5,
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
    for (size_t i = 0; i < summary->processes.count; i++)
        if (!command || strcmp(summary->processes.items[i]->header->command, command) < 0)
            command = summary->processes.items[i]->header->command;
    *name = label_or(summary, "workload", command ? command : "(unnamed)");
    *branch = label_or(summary, "branch", "");
}

uint64_t tp_summary_wall_ns(const struct tp_summary *summary)
{
    uint64_t wall_ns = summary->failures.count ? summary->failures.items[0].wall_ns : 0;
    for (size_t i = 0; i < summary->processes.count; i++)
        wall_ns =
            i ? TP_MIN(wall_ns, summary->processes.items[i]->wall_ns) : summary->processes.items[i]->wall_ns;
    return wall_ns;
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static const char *gpu_models(const struct tp_summary *summary)
{
    TP_ARRAY(const char *) models = {0};
    struct tp_map seen = {0};
    for (size_t i = 0; i < summary->processes.count; i++) {
        for (size_t k = 0; k < summary->processes.items[i]->devices.count; k++) {
            const Tpagent__Device *gpu = tp_process_gpu(summary->processes.items[i],
                                                        summary->processes.items[i]->devices.items[k].index);
            if (gpu && tp_map_add(&seen, gpu->model, strlen(gpu->model)))
                TP_PUSH(models, gpu->model);
        }
    }
    TP_SORT(models, by_text);
    struct tp_buffer text = {0};
    for (size_t i = 0; i < models.count; i++)
        tp_buffer_printf(&text, "%s%s", i ? " and " : "", models.items[i]);
    const char *result = tp_names_text(summary->names, tp_buffer_string(&text));
    tp_buffer_release(&text);
    tp_map_release(&seen);
    free(models.items);
    return result;
}

static char *failure_of(const struct tp_summary *summary)
{
    char *trouble =
        summary->failures.count ? tp_sprintf("it failed: %s", summary->failures.items[0].reason) : NULL;
    for (size_t i = 0; !trouble && i < summary->processes.count; i++)
        trouble = tp_process_trouble(summary->processes.items[i]);
    return trouble;
}

// The label is the whole run's. Of several values, any could be taken for it.
static bool agree_on_work(const struct tp_summary *summary, double work)
{
    for (size_t i = 0; i < summary->processes.count; i++) {
        const char *text =
            tp_summary_label(&(struct tp_summary){.processes = {&summary->processes.items[i], 1}}, "work");
        double own;
        if (text && !(tp_parse_work(text, &own) && own == work))
            return false;
    }
    return true;
}

static char *recording_problem(const struct tp_workload_run *run, bool partial_ranks)
{
    const struct tp_summary *summary = &run->summary;
    struct tp_loss_totals losses = tp_summary_losses(summary);
    uint64_t lost = losses.dropped + losses.untimed;
    uint64_t made = 0;
    uint64_t timed = 0;
    for (size_t i = 0; i < summary->processes.count; i++) {
        made += summary->processes.items[i]->totals->runs;
        timed += tp_process_activity(summary->processes.items[i]).runs;
    }
    made += losses.cupti + losses.overflow + losses.unreported;
    if ((double)lost > HEAVY_LOSS * (double)made)
        return tp_sprintf("it lost %" PRIu64 " of %" PRIu64 " kernel runs", lost, made);
    if (!timed)
        return tp_strdup("it has no kernel runs");
    const char *work = tp_summary_label(summary, "work");
    if (work && !run->has_work)
        return tp_sprintf("its work label, '%s', is not a positive number", work);
    if (work && !agree_on_work(summary, run->work))
        return tp_strdup("its processes have different work labels");
    struct tp_ranks ranks = tp_summary_ranks(summary, false);
    char *problem = ranks.missing_count && !partial_ranks
                        ? tp_sprintf("its rank %u is missing", ranks.missing[0].first)
                        : NULL;
    tp_ranks_release(&ranks);
    return problem;
}

void tp_workload_add_run(struct tp_workload *workload, struct tp_summary *summary, const char *path)
{
    workload->runs =
        tp_grow(workload->runs, &workload->run_capacity, workload->run_count + 1, sizeof *workload->runs);
    struct tp_workload_run *run = &workload->runs[workload->run_count++];
    double work = 0;
    bool has_work = tp_parse_work(label_or(summary, "work", ""), &work);
    *run = (struct tp_workload_run){.summary = *summary,
                                    .path = tp_strdup(path),
                                    .wall_ns = tp_summary_wall_ns(summary),
                                    .commit = label_or(summary, "commit", ""),
                                    .gpu_model = gpu_models(summary),
                                    .has_work = has_work,
                                    .problem = failure_of(summary)};
    run->divisor = run->work = run->has_work ? work : 1;
    run->failed = run->problem != NULL;
    if (!run->failed)
        run->problem = recording_problem(run, workload->partial_ranks);
    *summary = (struct tp_summary){.names = summary->names};
}

struct kernel_sums {
    struct tp_kernel_figures figures;
    double top_ns;
    double time_variance;
    double estimated_ns;
    double estimate_variance;
    TP_ARRAY(struct tp_kernel_row) rows;
};

static void free_sums(void *sums)
{
    free(((struct kernel_sums *)sums)->rows.items);
    free(sums);
}

static void add_row(struct kernel_sums *sums, const struct tp_row *row)
{
    const struct tp_stats *stats = &row->stats;
    double mean_ns = 0;
    double variance = 0;
    tp_stats_typical(stats, &mean_ns, &variance);
    if (stats->count < FEWEST_RUNS_FOR_VARIANCE)
        variance = fmax(variance, pow(LONE_RUN_SHARE * mean_ns + LONE_RUN_NS, 2));
    double time_ns = mean_ns * row->sum.count;
    if (time_ns >= sums->top_ns) {
        sums->top_ns = time_ns;
        sums->figures.top = tp_key_by(&row->key, ~TP_BY(stage));
    }
    sums->figures.count += row->sum.count;
    sums->figures.time_ns += time_ns;
    sums->time_variance += variance / (double)stats->count * row->sum.count * row->sum.count;
}

static struct kernel_sums *sums_of(struct tp_map *by_name, const char *name)
{
    struct tp_map_entry *entry = tp_map_put(by_name, (const void *)&name, sizeof name);
    if (!entry->value) {
        struct kernel_sums *sums = entry->value = tp_alloc(1, sizeof *sums);
        sums->figures.name = name;
    }
    return entry->value;
}

// Outliers are clipped row by row: a kernel's large shapes are no outliers among its small ones.
static void add_process(struct tp_map *by_name, struct kernel_sums *all,
                        const struct tp_process_summary *process, unsigned phases)
{
    const struct tp_packed_table *kernels = &process->tables[TP_KERNEL_ROWS];
    struct tp_row row = {0};
    TP_EACH(stored, kernels->rows) {
        struct kernel_sums *sums = sums_of(by_name, stored->key->kernel);
        tp_unpack_row(kernels, stored, &row);
        sums->estimated_ns += row.sum.ns;
        all->estimated_ns += row.sum.ns;
        if (row.key.stage != TP_STAGE_AUTOTUNING)
            sums->figures.whole_count += row.sum.count;
        if (phases & (1U << row.key.stage)) {
            add_row(sums, &row);
            TP_PUSH(sums->rows, (struct tp_kernel_row){process, stored});
        }
    }
    TP_EACH(stored, process->tables[TP_VARIANCE_ROWS].rows) {
        tp_unpack_row(&process->tables[TP_VARIANCE_ROWS], stored, &row);
        (row.key.kernel ? sums_of(by_name, row.key.kernel) : all)->estimate_variance += row.sum.variance;
    }
    tp_stats_release(&row.stats);
}

static struct tp_kernel_figures per_work(const struct kernel_sums *sums, double work)
{
    struct tp_kernel_figures figures = sums->figures;
    figures.per_run_error = figures.time_ns > 0 ? sqrt(sums->time_variance) / figures.time_ns : 0;
    figures.count_error = sums->estimated_ns > 0 ? sqrt(sums->estimate_variance) / sums->estimated_ns : 0;
    figures.count /= work;
    figures.whole_count /= work;
    figures.time_ns /= work;
    return figures;
}

// Sets the run's rows, total and top time, and returns its kernels in no track yet.
static struct tp_kernel_list measure_run(struct tp_workload_run *run, unsigned phases)
{
    struct tp_map by_name = {0};
    struct kernel_sums all = {0};
    for (size_t i = 0; i < run->summary.processes.count; i++)
        add_process(&by_name, &all, run->summary.processes.items[i], phases);
    struct tp_kernel_list kernels = {0};
    TP_ARRAY(struct tp_kernel_row) rows = {0};
    run->top_time_ns = 0;
    for (size_t i = 0; i < by_name.entries.count; i++) {
        struct kernel_sums *sums = by_name.entries.items[i].value;
        if (sums->figures.count <= 0)
            continue;
        sums->figures.first_row = rows.count;
        sums->figures.row_count = sums->rows.count;
        for (size_t k = 0; k < sums->rows.count; k++)
            TP_PUSH(rows, sums->rows.items[k]);
        TP_PUSH(kernels.figures, per_work(sums, run->work));
        if (tp_is_communication_kernel(sums->figures.name))
            continue;
        all.figures.count += sums->figures.count;
        all.figures.whole_count += sums->figures.whole_count;
        all.figures.time_ns += sums->figures.time_ns;
        all.time_variance += sums->time_variance;
        run->top_time_ns = fmax(run->top_time_ns, sums->figures.time_ns / run->work);
    }
    run->total = per_work(&all, run->work);
    run->rows = rows.items;
    tp_map_free(&by_name, free_sums);
    return kernels;
}

static bool has_little_steady_time(const struct tp_summary *summary)
{
    double steady_ns = tp_query_total(summary, TP_KERNEL_ROWS, TP_IN_STEADY).ns;
    return steady_ns <
           LEAST_STEADY_SHARE * (steady_ns + tp_query_total(summary, TP_KERNEL_ROWS, TP_IN_WARM_UP).ns);
}

static int by_track(const void *left, const void *right)
{
    return TP_COMPARE(((const struct tp_kernel_figures *)left)->track,
                      ((const struct tp_kernel_figures *)right)->track);
}

static void take_kernels(struct tp_workload *workload, size_t run, struct tp_kernel_list *list)
{
    TP_SORT(list->figures, by_track);
    workload->runs[run].kernels = list->figures.items;
    workload->runs[run].kernel_count = list->figures.count;
    for (size_t i = 0; i < list->figures.count; i++) {
        const char *name = list->figures.items[i].name;
        struct tp_track *track = &workload->tracks[list->figures.items[i].track];
        *track = (struct tp_track){name, tp_is_communication_kernel(name),
                                   track->name ? track->first_run : run, run};
    }
}

void tp_workload_match(struct tp_workload *workload)
{
    workload->phases = TP_IN_STEADY;
    for (size_t i = workload->run_count, sound = 0; i-- > 0 && sound <= TP_MAX_BASELINE_RUNS;) {
        if (workload->runs[i].problem)
            continue;
        sound++;
        if (has_little_steady_time(&workload->runs[i].summary))
            workload->phases |= TP_IN_WARM_UP;
    }
    struct tp_kernel_list *lists = tp_alloc(workload->run_count, sizeof *lists);
    for (size_t i = 0; i < workload->run_count; i++)
        lists[i] = measure_run(&workload->runs[i], workload->phases);
    workload->track_count = tp_match_kernels(lists, workload->run_count);
    workload->tracks = tp_alloc(workload->track_count, sizeof *workload->tracks);
    for (size_t i = 0; i < workload->run_count; i++)
        take_kernels(workload, i, &lists[i]);
    free(lists);
}

void tp_workload_release(struct tp_workload *workload)
{
    for (size_t i = 0; i < workload->run_count; i++) {
        struct tp_workload_run *run = &workload->runs[i];
        tp_summary_release(&run->summary);
        free(run->path);
        free(run->problem);
        free(run->kernels);
        free(run->rows);
        tp_step_profile_release(&run->steps.profile);
    }
    free(workload->runs);
    free(workload->tracks);
    *workload = (struct tp_workload){0};
}

struct tp_kernel_set *tp_workload_kernel_names(const struct tp_workload *workload)
{
    struct tp_kernel_set *names = tp_kernel_set_new();
    for (size_t i = 0; i < workload->run_count; i++)
        for (size_t k = 0; k < workload->runs[i].kernel_count; k++)
            tp_kernel_set_add(names, workload->runs[i].kernels[k].name);
    return names;
}

const struct tp_kernel_figures *tp_run_figures(const struct tp_workload_run *run, size_t track)
{
    static const struct tp_kernel_figures absent = {0};
    if (track == TP_ALL_KERNELS)
        return &run->total;
    // Most runs have every track so far.
    if (track < run->kernel_count && run->kernels[track].track == track)
        return &run->kernels[track];
    const struct tp_kernel_figures *found =
        run->kernel_count ? bsearch(&(struct tp_kernel_figures){.track = track}, run->kernels,
                                    run->kernel_count, sizeof *run->kernels, by_track)
                          : NULL;
    return found ? found : &absent;
}

void tp_unpack_kernel_row(const struct tp_kernel_row *from, struct tp_row *row)
{
    tp_unpack_row(&from->process->tables[TP_KERNEL_ROWS], from->row, row);
}

struct tp_stats tp_track_stats(const struct tp_workload_run *run, size_t track)
{
    const struct tp_kernel_figures *kernel = tp_run_figures(run, track);
    struct tp_stats all = {0};
    struct tp_row one = {0};
    for (size_t i = 0; i < kernel->row_count; i++) {
        tp_unpack_kernel_row(&run->rows[kernel->first_row + i], &one);
        tp_stats_merge(&all, &one.stats);
    }
    tp_stats_release(&one.stats);
    return all;
}

bool tp_all_have_steps(const struct tp_workload *workload, struct tp_run_set runs)
{
    for (size_t i = 0; i < runs.count; i++)
        if (!workload->runs[runs.indices[i]].steps.profile.has_steps)
            return false;
    return true;
}

static int by_number(const void *left, const void *right)
{
    return TP_COMPARE(*(const size_t *)left, *(const size_t *)right);
}

struct tp_track_list tp_tracks_in(const struct tp_workload *workload, struct tp_run_set first,
                                  struct tp_run_set second)
{
    struct tp_track_list list = {0};
    for (size_t i = 0; i < first.count + second.count; i++) {
        const struct tp_workload_run *run =
            &workload->runs[i < first.count ? first.indices[i] : second.indices[i - first.count]];
        for (size_t k = 0; k < run->kernel_count; k++)
            TP_PUSH(list.tracks, run->kernels[k].track);
    }
    TP_SORT(list.tracks, by_number);
    size_t kept = 0;
    for (size_t i = 0; i < list.tracks.count; i++)
        if (!kept || list.tracks.items[i] != list.tracks.items[kept - 1])
            list.tracks.items[kept++] = list.tracks.items[i];
    list.tracks.count = kept;
    return list;
}
