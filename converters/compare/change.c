// A kernel's time is its time per run times its number of runs, and each of the two is held against a noise
// of its own. Over several runs every figure is a median. The total is the sum of the kernels' changes.
#include "converters/compare/change.h"

#include "converters/compare/cost.h"
#include "converters/util/interval.h"
#include "converters/util/median.h"

// Two processes differ by their clocks and where their memory lies, and runs within one cannot show by how
// much. Part of that is a fixed time per run, which is several percent of a short kernel and averages out
// over many.
#define PROCESS_NOISE 0.02
#define PROCESS_NOISE_NS 250.0
#define TOTAL_PROCESS_NOISE_NS 100.0
// For the total and the leading kernels, so that a slowdown of 10% shows however short their runs are.
#define MOST_LEADING_NOISE 0.075
// A kernel leads if it takes this share of the top kernel's time. Near equals change places by chance.
#define LEADING_SHARE 0.8
// Any other kernel fails only if it moves the total by this share of the threshold.
#define LEAST_EFFECT 0.4
// Counts are exact, but a few launches depend on the data or on the clock, as logging does.
#define COUNT_NOISE 0.005
// A steady count's change is believed in full if the whole count, which warm-up dilutes, has this share of
// it.
#define CONFIRMING_SHARE 0.5
// Of a kernel's time, this share may lie in runs that have no match on the other side, as outliers do.
#define UNMATCHED_SHARE 0.1
// A comparison has hundreds of kernels, so chance must be rare for each.
#define DEVIATIONS 3.0

enum measure {
    TIME,
    PER_RUN,
    COUNT,
    WHOLE_COUNT,
    PER_RUN_ERROR,
    COUNT_ERROR,
};

const char *const tp_change_kind_names[] = {"none", "slower", "faster", "new", "vanished"};

// The median, and the spread where there are enough runs to tell. Only counts and times see runs without the
// kernel.
static struct tp_band band_of(const struct tp_workload *workload, size_t track, struct tp_run_set runs,
                              enum measure measure)
{
    TP_FREED double *values = tp_alloc(runs.count, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < runs.count; i++) {
        const struct tp_kernel_figures *figures = tp_run_figures(&workload->runs[runs.indices[i]], track);
        const double measures[] = {figures->time_ns,     figures->per_run_ns,    figures->count,
                                   figures->whole_count, figures->per_run_error, figures->count_error};
        if (figures->count > 0 || measure == TIME || measure == COUNT || measure == WHOLE_COUNT)
            values[count++] = measures[measure];
    }
    struct tp_band band = {.center = tp_median(values, count)};
    if (count >= TP_FEWEST_FOR_SPREAD && band.center > 0 && measure <= COUNT)
        band.noise = DEVIATIONS * tp_deviation(values, count, band.center) / band.center;
    return band;
}

static const struct tp_workload_run *last_of(const struct tp_workload *workload, struct tp_run_set runs)
{
    return &workload->runs[runs.indices[runs.count - 1]];
}

// The last run that has the kernel.
static const struct tp_workload_run *last_with(const struct tp_workload *workload, size_t track,
                                               struct tp_run_set runs)
{
    while (runs.count > 1 && tp_run_figures(last_of(workload, runs), track)->count <= 0)
        runs.count--;
    return last_of(workload, runs);
}

static bool leads(const struct tp_workload_run *run, size_t track)
{
    return track == TP_ALL_KERNELS || tp_run_figures(run, track)->time_ns >= LEADING_SHARE * run->top_time_ns;
}

static double process_noise(const struct tp_workload_run *run, size_t track, double per_run_ns)
{
    double noise = PROCESS_NOISE + (track == TP_ALL_KERNELS ? TOTAL_PROCESS_NOISE_NS : PROCESS_NOISE_NS) /
                                       fmax(per_run_ns, 1);
    return leads(run, track) ? fmin(noise, MOST_LEADING_NOISE) : noise;
}

struct tp_band tp_track_band(const struct tp_workload *workload, size_t track, struct tp_run_set runs)
{
    struct tp_band band = band_of(workload, track, runs, TIME);
    if (band.center <= 0)
        return band;
    double error = tp_combined_error(band_of(workload, track, runs, PER_RUN_ERROR).center,
                                     band_of(workload, track, runs, COUNT_ERROR).center);
    double least = process_noise(last_with(workload, track, runs), track,
                                 band_of(workload, track, runs, PER_RUN).center);
    band.noise = fmax(band.noise, fmax(least, DEVIATIONS * error));
    return band;
}

// The medians, and the errors of the last run.
static struct tp_kernel_figures usual_figures(const struct tp_workload *workload, size_t track,
                                              struct tp_run_set runs)
{
    struct tp_kernel_figures usual = *tp_run_figures(last_with(workload, track, runs), track);
    usual.count = band_of(workload, track, runs, COUNT).center;
    usual.per_run_ns = band_of(workload, track, runs, PER_RUN).center;
    usual.time_ns = usual.count * usual.per_run_ns;
    usual.whole_count = band_of(workload, track, runs, WHOLE_COUNT).center;
    return usual.count > 0 ? usual : (struct tp_kernel_figures){0};
}

// Warm-up can end at another step, and weighs more in a shorter run. Then the steady count moves and the
// whole count does not, so the two must agree for a change to be believed. Likewise, what runs beside the
// main loop may come once or with every few steps.
static double believed_count(const struct tp_kernel_figures *before, const struct tp_kernel_figures *after)
{
    double steady = after->count / before->count - 1;
    double whole = after->whole_count / before->whole_count - 1;
    if (steady * whole <= 0)
        return before->count;
    return fabs(whole) >= CONFIRMING_SHARE * fabs(steady) ? after->count : before->count * (1 + whole);
}

static struct tp_change measure_kernel(const struct tp_workload *workload, size_t track,
                                       struct tp_run_set before_runs, size_t after_run)
{
    struct tp_kernel_figures before = usual_figures(workload, track, before_runs);
    struct tp_kernel_figures after = *tp_run_figures(&workload->runs[after_run], track);
    // Rounded as the baseline's is, so that equal runs have equal times.
    after.time_ns = after.count * after.per_run_ns;
    struct tp_change change = {.track = track, .before = before, .after = after};
    if (before.count <= 0 || after.count <= 0) {
        change.effect_ns = change.count_effect_ns = after.time_ns - before.time_ns;
        change.kind = after.count > 0    ? TP_CHANGE_NEW
                      : before.count > 0 ? TP_CHANGE_VANISHED
                                         : TP_CHANGE_NONE;
        change.relative = change.kind == TP_CHANGE_VANISHED ? -1 : 0;
        return change;
    }
    const struct tp_workload_run *last = last_with(workload, track, before_runs);
    bool is_exact = last->in_steps && workload->runs[after_run].in_steps && !after.beside;
    double count = is_exact ? after.count : believed_count(&before, &after);
    change.per_run_effect_ns = (after.per_run_ns - before.per_run_ns) * count;
    change.count_effect_ns = (count - before.count) * before.per_run_ns;
    change.effect_ns = change.per_run_effect_ns + change.count_effect_ns;

    double per_run_noise = fmax(band_of(workload, track, before_runs, PER_RUN).noise,
                                DEVIATIONS * tp_combined_error(before.per_run_error, after.per_run_error));
    double count_noise = fmax(band_of(workload, track, before_runs, COUNT).noise,
                              DEVIATIONS * tp_combined_error(before.count_error, after.count_error));
    per_run_noise = fmax(per_run_noise, process_noise(last, track, before.per_run_ns));
    count_noise = fmax(count_noise, COUNT_NOISE);
    change.per_run_changed = fabs(after.per_run_ns - before.per_run_ns) > per_run_noise * before.per_run_ns;
    change.count_changed = fabs(count - before.count) > count_noise * before.count;
    // Under a budget counts are rough but times per run are not, so a count within its noise is taken as
    // unchanged.
    if (change.per_run_changed && !change.count_changed) {
        change.effect_ns = change.per_run_effect_ns = (after.per_run_ns - before.per_run_ns) * before.count;
        change.count_effect_ns = 0;
        count_noise = 0;
    }
    change.relative = change.effect_ns / fmax(before.time_ns, 1e-30);
    change.noise = tp_combined_error(per_run_noise, count_noise);
    if (fabs(change.relative) > change.noise && (change.per_run_changed || change.count_changed))
        change.kind = change.relative > 0 ? TP_CHANGE_SLOWER : TP_CHANGE_FASTER;
    return change;
}

static struct tp_change measure_total(const struct tp_workload *workload, struct tp_run_set before,
                                      size_t after)
{
    struct tp_change total = {.track = TP_ALL_KERNELS};
    TP_FREED tp_track_list tracks = tp_tracks_in(workload, before, after);
    TP_EACH(track, tracks) {
        if (workload->tracks[*track].communication)
            continue;
        struct tp_change change = measure_kernel(workload, *track, before, after);
        total.before.count += change.before.count;
        total.before.time_ns += change.before.time_ns;
        total.after.count += change.after.count;
        total.after.time_ns += change.after.time_ns;
        total.effect_ns += change.effect_ns;
        total.per_run_effect_ns += change.per_run_effect_ns;
        total.count_effect_ns += change.count_effect_ns;
    }
    if (total.before.time_ns <= 0)
        return total;
    const struct tp_kernel_figures *earlier = &last_of(workload, before)->total;
    const struct tp_kernel_figures *later = &workload->runs[after].total;
    double error = tp_combined_error(tp_combined_error(earlier->per_run_error, earlier->count_error),
                                     tp_combined_error(later->per_run_error, later->count_error));
    total.noise = fmax(tp_track_band(workload, TP_ALL_KERNELS, before).noise, DEVIATIONS * error);
    total.relative = total.effect_ns / total.before.time_ns;
    total.per_run_changed = fabs(total.per_run_effect_ns) > total.noise * total.before.time_ns;
    total.count_changed = fabs(total.count_effect_ns) > total.noise * total.before.time_ns;
    if (fabs(total.relative) > total.noise)
        total.kind = total.relative > 0 ? TP_CHANGE_SLOWER : TP_CHANGE_FASTER;
    return total;
}

bool tp_change_matters(const struct tp_workload_run *baseline, size_t track, double effect_ns,
                       double threshold)
{
    return leads(baseline, track) || effect_ns > LEAST_EFFECT * threshold * baseline->total.time_ns;
}

// Of the launching lines, the one whose time moved most. One that the new run has comes first.
static const struct tp_call *line_that_moved(size_t track, const struct tp_workload_run *const runs[TP_SIDES],
                                             double direction)
{
    TP_SCOPED(tp_cost_pair) costs = {.names = runs[TP_AFTER]->summary.names};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        costs.sides[side] = tp_track_rows(runs[side], track);
        tp_table_per_step(&costs.sides[side]);
    }
    TP_FREED tp_cost_groups lines = tp_group_costs(&costs, tp_by_own_line, direction);
    TP_SORT_BY(line, lines, !line->top[TP_AFTER]);
    TP_EACH(line, lines)
        if (line->key.stack)
            return tp_user_call(tp_example(line)->key.stack);
    return NULL;
}

// Whether the side with fewer runs has its durations among the other's. The mean then moved only because runs
// of another size came or went, as when a library hands one large product to another kernel.
static bool is_only_count(const struct tp_change *change, const struct tp_workload_run *const runs[2])
{
    bool grew = change->after.count > change->before.count;
    TP_SCOPED(tp_stats) few = tp_track_stats(runs[!grew], change->track);
    TP_SCOPED(tp_stats) many = tp_track_stats(runs[grew], change->track);
    double few_weight = fmin(change->before.count, change->after.count) / (double)few.count;
    double many_weight = fmax(change->before.count, change->after.count) / (double)many.count;
    double all_ns = 0;
    double unmatched_ns = 0;
    double spare = 0;
    for (size_t i = 0, k = 0; i < few.bucket_count; i++) {
        double duration_ns = (double)tp_stats_bucket_ns(&few, i);
        double slack_ns = PROCESS_NOISE * duration_ns + PROCESS_NOISE_NS;
        double wanted = (double)few.buckets[i].count * few_weight;
        all_ns += wanted * duration_ns;
        if (k && (double)tp_stats_bucket_ns(&many, k - 1) < duration_ns - slack_ns)
            spare = 0;
        for (; spare < wanted && k < many.bucket_count &&
               (double)tp_stats_bucket_ns(&many, k) <= duration_ns + slack_ns;
             k++)
            if ((double)tp_stats_bucket_ns(&many, k) >= duration_ns - slack_ns)
                spare += (double)many.buckets[k].count * many_weight;
        unmatched_ns += fmax(wanted - spare, 0) * duration_ns;
        spare = fmax(spare - wanted, 0);
    }
    return unmatched_ns <= UNMATCHED_SHARE * all_ns;
}

struct tp_change tp_compare_track(const struct tp_workload *workload, size_t track, struct tp_run_set before,
                                  size_t after, double threshold)
{
    bool total = track == TP_ALL_KERNELS;
    struct tp_change change =
        total ? measure_total(workload, before, after) : measure_kernel(workload, track, before, after);
    if (change.kind == TP_CHANGE_NONE)
        return change;
    const struct tp_workload_run *const runs[] = {last_with(workload, track, before), &workload->runs[after]};
    change.regression = change.kind == TP_CHANGE_SLOWER && change.relative > threshold &&
                        (total || !workload->tracks[track].communication) &&
                        tp_change_matters(runs[0], track, change.effect_ns, threshold);
    if (!total && change.per_run_changed && change.count_changed && is_only_count(&change, runs)) {
        change.per_run_changed = false;
        change.per_run_effect_ns = 0;
        change.count_effect_ns = change.effect_ns;
    }
    if (!total)
        change.line = line_that_moved(track, runs, change.effect_ns < 0 ? -1 : 1);
    if (change.kind == TP_CHANGE_SLOWER || change.kind == TP_CHANGE_FASTER)
        change.causes = tp_find_causes(track, runs[0], runs[1]);
    return change;
}
