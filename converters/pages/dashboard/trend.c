#include "converters/pages/dashboard/trend.h"

#include "converters/history/baseline.h"

#include <math.h>

enum {
    // A change without a recorded cause must last this many runs, or until the newest. Otherwise it was an
    // outlier.
    LASTING_RUNS = 3,
};

struct search {
    const struct tp_workload *workload;
    size_t track;
    double threshold;
    const size_t *runs;
    size_t run_count;
    // The position in runs where the current period began.
    size_t start;
    // Only for TP_STEP.
    const struct tp_run_verdict *verdicts;
};

static struct tp_series *series_for(struct tp_series_list *list, const struct tp_workload *workload,
                                    size_t run)
{
    for (size_t i = 0; i < list->series.count; i++) {
        struct tp_series *series = &list->series.items[i];
        size_t last = series->runs.items[series->runs.count - 1];
        char *mismatch = tp_run_mismatch(&workload->runs[last], &workload->runs[run]);
        if (!mismatch)
            return series;
        free(mismatch);
    }
    return NULL;
}

struct tp_series_list tp_split_series(const struct tp_workload *workload)
{
    struct tp_series_list list = {0};
    size_t previous = 0;
    for (size_t i = 0; i < workload->run_count; i++) {
        if (workload->runs[i].problem)
            continue;
        struct tp_series *series = series_for(&list, workload, i);
        if (!series) {
            series = TP_APPEND(list.series);
            series->mismatch =
                list.series.count > 1 ? tp_run_mismatch(&workload->runs[previous], &workload->runs[i]) : NULL;
        }
        TP_PUSH(series->runs, i);
        previous = i;
    }
    return list;
}

void tp_series_list_release(struct tp_series_list *list)
{
    for (size_t i = 0; i < list->series.count; i++) {
        free(list->series.items[i].runs.items);
        free(list->series.items[i].mismatch);
    }
    free(list->series.items);
}

static struct tp_run_set runs_between(const struct search *search, size_t from, size_t to)
{
    return (struct tp_run_set){search->runs + from, to - from};
}

static struct tp_change compare_run(const struct search *search, struct tp_run_set baseline, size_t position)
{
    if (search->track == TP_STEP)
        return tp_compare_steps(search->workload, baseline, search->runs[position], search->threshold).change;
    return tp_compare_track(search->workload, search->track, baseline, search->runs[position],
                            search->threshold);
}

static enum tp_change_kind kind_of_run(const struct search *search, struct tp_run_set baseline,
                                       size_t position)
{
    return compare_run(search, baseline, position).kind;
}

// The next runs differ from the baseline in the same way, and the baseline's last run differs from them:
// after a short baseline, only the later runs can show that a kernel is simply noisy.
static bool lasts(const struct search *search, struct tp_run_set baseline, size_t position,
                  enum tp_change_kind kind)
{
    size_t end = TP_MIN(position + LASTING_RUNS, search->run_count);
    for (size_t next = position + 1; next < end; next++)
        if (kind_of_run(search, baseline, next) != kind)
            return false;
    if (baseline.count >= LASTING_RUNS || end - position < LASTING_RUNS)
        return true;
    return kind_of_run(search, runs_between(search, position, end), position - 1) != TP_CHANGE_NONE;
}

// A run that is no slower than a bad night before it is still a regression, against the level that lasted.
static struct tp_step_change compare_step(const struct search *search, struct tp_run_set baseline,
                                          size_t position, bool gradual, bool explained)
{
    const struct tp_step_change *judged = &search->verdicts[search->runs[position]].step;
    struct tp_step_change step =
        tp_compare_steps(search->workload, baseline, search->runs[position], search->threshold);
    if (explained && judged->change.regression && !step.change.regression)
        return *judged;
    step.change.regression &= gradual || judged->change.regression;
    return step;
}

static bool find_change(const struct search *search, struct tp_run_set baseline, size_t position,
                        struct tp_period *period)
{
    bool of_step = search->track == TP_STEP;
    bool explained = of_step && !period->gradual &&
                     tp_is_other_level(search->workload, search->runs[position - 1], search->runs[position]);
    if (of_step)
        period->step = compare_step(search, baseline, position, period->gradual, explained);
    struct tp_change change = of_step ? period->step.change : compare_run(search, baseline, position);
    explained |= change.causes.count && !period->gradual;
    // Drift is left to add up, or its small steps would each pass the threshold.
    bool large = !period->gradual || fabs(change.relative) > search->threshold;
    if (change.kind == TP_CHANGE_NONE || !large ||
        !(explained || lasts(search, baseline, position, change.kind)))
        return false;
    period->change = change;
    period->previous = baseline.indices[baseline.count - 1];
    return true;
}

// A jump shows against the latest runs. A slow drift carries those along, and shows against the period's
// first.
static bool begins_period(const struct search *search, size_t position, struct tp_period *period)
{
    size_t length = position - search->start;
    size_t recent = TP_MIN(length, (size_t)TP_MAX_BASELINE_RUNS);
    if (find_change(search, runs_between(search, position - recent, position), position, period))
        return true;
    period->gradual = true;
    return length > recent && position + LASTING_RUNS <= search->run_count &&
           find_change(search, runs_between(search, search->start, search->start + recent), position, period);
}

static void end_period(struct tp_trend *trend, const struct search *search, struct tp_period period,
                       size_t end)
{
    period.first = search->runs[search->start];
    period.last = search->runs[end - 1];
    struct tp_run_set runs = runs_between(search, search->start, end);
    period.band = search->track == TP_STEP ? tp_step_band(search->workload, runs)
                                           : tp_track_band(search->workload, search->track, runs);
    TP_PUSH(trend->periods, period);
}

static bool undoes_step(const struct search *search, const struct tp_period *later,
                        const struct tp_step_change *step)
{
    struct tp_change left = tp_compare_steps(search->workload, (struct tp_run_set){&step->typical, 1},
                                             later->last, search->threshold)
                                .change;
    return step->change.regression ? !left.regression : left.kind != step->change.kind;
}

static bool undoes(const struct search *search, const struct tp_period *later, const struct tp_period *period)
{
    if (search->track == TP_STEP)
        return later->step.typical < period->first || undoes_step(search, later, &period->step);
    const struct tp_change *change = &period->change;
    double before = change->before.time_ns;
    if (change->kind == TP_CHANGE_VANISHED)
        return later->band.center > 0;
    if (change->kind == TP_CHANGE_FASTER)
        return later->band.center >= before * (1 - change->noise);
    return later->band.center <= before * (1 + change->noise);
}

static void search_series(struct tp_trend *trend, struct search *search)
{
    size_t first_period = trend->periods.count;
    struct tp_period current = {0};
    for (size_t position = 1; position < search->run_count; position++) {
        struct tp_period next = {0};
        if (begins_period(search, position, &next)) {
            end_period(trend, search, current, position);
            current = next;
            search->start = position;
        }
    }
    end_period(trend, search, current, search->run_count);

    struct tp_period *periods = trend->periods.items;
    for (size_t i = first_period + 1; i < trend->periods.count; i++)
        for (size_t later = i + 1; later < trend->periods.count && !periods[i].undone; later++)
            periods[i].undone = undoes(search, &periods[later], &periods[i]);
}

// How many of the series' runs come before the given one.
static size_t runs_before(const struct tp_series *series, size_t run)
{
    size_t low = 0;
    for (size_t high = series->runs.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (series->runs.items[middle] < run)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct tp_trend tp_find_trend(const struct tp_workload *workload, const struct tp_series_list *list,
                              size_t track, double threshold)
{
    struct tp_trend trend = {0};
    for (size_t i = 0; i < list->series.count; i++) {
        const struct tp_series *series = &list->series.items[i];
        size_t first = 0;
        size_t end = series->runs.count;
        // Where names change every night, most kernels are absent from most runs.
        if (track < workload->track_count) {
            first = runs_before(series, workload->tracks[track].first_run);
            first -= TP_MIN(first, (size_t)TP_MAX_BASELINE_RUNS);
            end = TP_MIN(end, runs_before(series, workload->tracks[track].last_run + 1) + LASTING_RUNS);
        }
        search_series(&trend, &(struct search){workload, track, threshold, series->runs.items + first,
                                               end - first, 0, NULL});
    }
    return trend;
}

struct tp_trend tp_find_step_trend(const struct tp_workload *workload, const struct tp_series_list *list,
                                   const struct tp_run_verdict *verdicts, double threshold)
{
    struct tp_trend trend = {0};
    for (size_t k = 0; k < list->series.count; k++) {
        const struct tp_series *series = &list->series.items[k];
        TP_ARRAY(size_t) runs = {0};
        for (size_t i = 0; i < series->runs.count; i++)
            if (workload->runs[series->runs.items[i]].steps.profile.has_steps)
                TP_PUSH(runs, series->runs.items[i]);
        if (runs.count)
            search_series(
                &trend, &(struct search){workload, TP_STEP, threshold, runs.items, runs.count, 0, verdicts});
        free(runs.items);
    }
    return trend;
}

void tp_trend_release(struct tp_trend *trend)
{
    free(trend->periods.items);
}
