// The runs are first sorted into series. A search then walks one track through one series, and ends the
// current period wherever a run differs from the period's runs, for a recorded cause or for long enough.
// Whether such a change is a regression also depends on the other kernels and on the step, so diff's verdict
// on the whole run has the last word.
#include "converters/history/baseline.h"
#include "converters/pages/dashboard/dashboard.h"

enum {
    // A change without a recorded cause must last this many runs, or until the newest. Otherwise it was an
    // outlier.
    LASTING_RUNS = 3,
};

// Indices of runs, oldest first.
typedef TP_ARRAY(size_t) series;
typedef TP_ARRAY(series) series_list;

// Positions count within runs.
struct search {
    const struct tp_workload *workload;
    double threshold;
    const struct tp_run_verdict *verdicts;
    size_t track;
    struct tp_run_set runs;
    // The position where the current period began.
    size_t start;
};

static series *series_for(series_list *list, const struct tp_workload *workload, size_t run)
{
    TP_EACH(runs, *list) {
        TP_FREED char *mismatch =
            tp_run_mismatch(&workload->runs[runs->items[runs->count - 1]], &workload->runs[run]);
        if (!mismatch)
            return runs;
    }
    return TP_APPEND(*list);
}

static series_list split_series(const struct tp_workload *workload, struct tp_run_verdict *verdicts)
{
    series_list list = {0};
    for (size_t run = 0, previous = 0; run < workload->run_count; run++) {
        if (workload->runs[run].problem)
            continue;
        series *runs = series_for(&list, workload, run);
        verdicts[run].begins_series = !runs->count;
        if (!runs->count && list.count > 1)
            verdicts[run].mismatch =
                tp_temporary(tp_run_mismatch(&workload->runs[previous], &workload->runs[run]));
        TP_PUSH(*runs, run);
        previous = run;
    }
    return list;
}

static struct tp_run_set runs_between(const struct search *search, size_t from, size_t to)
{
    return (struct tp_run_set){search->runs.indices + from, to - from};
}

static struct tp_step_change compare_run(const struct search *search, struct tp_run_set baseline, size_t run)
{
    if (search->track == TP_STEP)
        return tp_compare_steps(search->workload, baseline, (struct tp_run_set){&run, 1}, search->threshold);
    struct tp_change change =
        tp_compare_track(search->workload, search->track, baseline, run, search->threshold);
    return (struct tp_step_change){.change = change};
}

static enum tp_change_kind kind_at(const struct search *search, struct tp_run_set baseline, size_t position)
{
    return compare_run(search, baseline, search->runs.indices[position]).change.kind;
}

// The next runs differ from the baseline in the same way, and the baseline's last run differs from them:
// after a short baseline, only the later runs can show that a kernel is simply noisy.
static bool lasts(const struct search *search, struct tp_run_set baseline, size_t position,
                  enum tp_change_kind kind)
{
    size_t end = TP_MIN(position + LASTING_RUNS, search->runs.count);
    for (size_t next = position + 1; next < end; next++)
        if (kind_at(search, baseline, next) != kind)
            return false;
    if (baseline.count >= LASTING_RUNS || end - position < LASTING_RUNS)
        return true;
    return kind_at(search, runs_between(search, position, end), position - 1) != TP_CHANGE_NONE;
}

static bool find_change(const struct search *search, struct tp_run_set baseline, size_t position,
                        struct tp_trend_period *period)
{
    size_t run = search->runs.indices[position];
    period->step = compare_run(search, baseline, run);
    period->previous = baseline.indices[baseline.count - 1];
    struct tp_change *change = &period->step.change;
    bool explained = !period->gradual && change->causes.count;
    if (search->track == TP_STEP) {
        const struct tp_step_change *judged = &search->verdicts[run].step;
        explained = !period->gradual && tp_is_other_level(search->workload, period->previous, run);
        // A run that is no slower than a bad night before it is still a regression, against the level that
        // lasted.
        if (explained && judged->change.regression && !change->regression)
            period->step = *judged;
        change->regression &= period->gradual || judged->change.regression;
    }
    // Drift is left to add up, or its small steps would each pass the threshold.
    bool large = !period->gradual || fabs(change->relative) > search->threshold;
    return change->kind != TP_CHANGE_NONE && large &&
           (explained || lasts(search, baseline, position, change->kind));
}

// A jump shows against the latest runs. A slow drift carries those along, and shows against the period's
// first.
static bool begins_period(const struct search *search, size_t position, struct tp_trend_period *period)
{
    size_t length = position - search->start;
    size_t recent = TP_MIN(length, (size_t)TP_MAX_BASELINE_RUNS);
    if (find_change(search, runs_between(search, position - recent, position), position, period))
        return true;
    period->gradual = true;
    return length > recent && position + LASTING_RUNS <= search->runs.count &&
           find_change(search, runs_between(search, search->start, search->start + recent), position, period);
}

static bool undoes(const struct search *search, const struct tp_trend_period *later,
                   const struct tp_trend_period *period)
{
    const struct tp_change *change = &period->step.change;
    if (search->track == TP_STEP) {
        if (later->step.typical < period->first)
            return true;
        struct tp_change left =
            compare_run(search, (struct tp_run_set){&period->step.typical, 1}, later->last).change;
        return change->regression ? !left.regression : left.kind != change->kind;
    }
    if (change->kind == TP_CHANGE_VANISHED)
        return later->band.center > 0;
    if (change->kind == TP_CHANGE_FASTER)
        return later->band.center >= change->before.time_ns * (1 - change->noise);
    return later->band.center <= change->before.time_ns * (1 + change->noise);
}

// Appends the track's periods in those runs.
static void find_periods(tp_trend *trend, struct search search, size_t track, struct tp_run_set runs)
{
    search.track = track;
    search.runs = runs;
    size_t first_period = trend->count;
    struct tp_trend_period period = {0};
    for (size_t end = 1; end <= runs.count; end++) {
        struct tp_trend_period next = {0};
        if (end < runs.count && !begins_period(&search, end, &next))
            continue;
        struct tp_run_set own = runs_between(&search, search.start, end);
        period.first = own.indices[0];
        period.last = own.indices[own.count - 1];
        period.band = track == TP_STEP ? tp_step_band(search.workload, own)
                                       : tp_track_band(search.workload, track, own);
        TP_PUSH(*trend, period);
        period = next;
        search.start = end;
    }
    for (size_t i = first_period + 1; i < trend->count; i++)
        for (size_t later = i + 1; later < trend->count && !trend->items[i].undone; later++)
            trend->items[i].undone = undoes(&search, &trend->items[later], &trend->items[i]);
}

// Where names change every night, most kernels are absent from most runs.
static struct tp_run_set runs_around(const series *runs, const struct tp_track *kernel)
{
    size_t first, end;
    TP_FIRST_WHERE(first, runs->count, runs->items[first] >= kernel->first_run);
    TP_FIRST_WHERE(end, runs->count, runs->items[end] > kernel->last_run);
    first -= TP_MIN(first, (size_t)TP_MAX_BASELINE_RUNS);
    return (struct tp_run_set){runs->items + first, TP_MIN(runs->count, end + LASTING_RUNS) - first};
}

static void judge_run(struct tp_trends *trends, const struct search *search, struct tp_run_set baseline,
                      size_t run)
{
    TP_SCOPED(tp_comparison)
    comparison = tp_compare(search->workload, baseline, (struct tp_run_set){&run, 1}, search->threshold);
    const struct tp_change *whole = comparison.by_step ? &comparison.step.change : &comparison.total;
    struct tp_run_verdict *verdict = &trends->verdicts[run];
    verdict->judged = true;
    verdict->regression = comparison.verdict == TP_VERDICT_REGRESSION;
    verdict->kind = whole->kind;
    verdict->relative = whole->relative;
    verdict->by_step = comparison.by_step;
    verdict->step = comparison.step;
    TP_EACH(judged, comparison.changes) {
        TP_EACH(period, trends->kernels.items[judged->track]) {
            if (period->first == run && !period->gradual && period->step.change.kind == judged->kind) {
                period->step.change.regression = judged->regression;
                period->step.change.counterpart = judged->counterpart;
            }
        }
    }
}

static void defer_to_step(tp_trend *trend, const struct tp_run_verdict *verdicts)
{
    TP_EACH(period, *trend)
        period->step.change.regression &= !verdicts[period->first].by_step;
}

struct tp_trends tp_find_trends(const struct tp_workload *workload, double threshold)
{
    struct tp_trends trends = {
        tp_alloc(workload->run_count, sizeof *trends.verdicts),
        .kernels = {tp_alloc(workload->track_count, sizeof(tp_trend)), workload->track_count}};
    struct search search = {workload, threshold, .verdicts = trends.verdicts};
    TP_FREED series_list list = split_series(workload, trends.verdicts);
    TP_EACH(runs, list) {
        find_periods(&trends.total, search, TP_ALL_KERNELS, (struct tp_run_set){runs->items, runs->count});
        for (size_t track = 0; track < workload->track_count; track++)
            find_periods(&trends.kernels.items[track], search, track,
                         runs_around(runs, &workload->tracks[track]));
    }

    TP_SCOPED(tp_map) distances = {0};
    for (size_t run = 0; run < workload->run_count; run++) {
        size_t baseline[TP_MAX_BASELINE_RUNS];
        size_t count =
            workload->runs[run].problem ? 0 : tp_choose_baseline(workload, run, baseline, &distances);
        if (count)
            judge_run(&trends, &search, (struct tp_run_set){baseline, count}, run);
    }
    defer_to_step(&trends.total, trends.verdicts);
    TP_EACH(trend, trends.kernels)
        defer_to_step(trend, trends.verdicts);

    TP_EACH(runs, list) {
        TP_FREED series with_steps = {0};
        TP_EACH(run, *runs)
            if (workload->runs[*run].steps.profile.has_steps)
                TP_PUSH(with_steps, *run);
        find_periods(&trends.step, search, TP_STEP, (struct tp_run_set){with_steps.items, with_steps.count});
        free(runs->items);
    }
    return trends;
}

void tp_trends_release(struct tp_trends *trends)
{
    TP_EACH(trend, trends->kernels)
        free(trend->items);
    free(trends->kernels.items);
    free(trends->total.items);
    free(trends->step.items);
    free(trends->verdicts);
}
