// A search walks one kernel, or all together, through one series, and ends the current period wherever a run
// differs from the period's runs, for a recorded cause or for long enough. Whether such a change is a
// regression also depends on the level, the other kernels and the step, so diff's verdict has the last word.
#include "converters/pages/dashboard/dashboard.h"

// Indices of runs, oldest first.
typedef TP_ARRAY(size_t) series;

// Positions count within runs.
struct search {
    const struct tp_workload *workload;
    double threshold;
    size_t track;
    struct tp_run_set runs;
    // The position where the current period began.
    size_t start;
};

static struct tp_run_set runs_between(const struct search *search, size_t from, size_t to)
{
    return (struct tp_run_set){search->runs.indices + from, to - from};
}

static struct tp_change change_at(const struct search *search, struct tp_run_set baseline, size_t position)
{
    return tp_compare_track(search->workload, search->track, baseline, search->runs.indices[position],
                            search->threshold);
}

// The next runs differ from the baseline in the same way.
static bool lasts(const struct search *search, struct tp_run_set baseline, size_t position,
                  enum tp_change_kind kind)
{
    size_t end = TP_MIN(position + TP_LASTING_RUNS, search->runs.count);
    for (size_t next = position + 1; next < end; next++)
        if (change_at(search, baseline, next).kind != kind)
            return false;
    return true;
}

static bool find_change(const struct search *search, struct tp_run_set baseline, size_t position,
                        struct tp_run_period *period)
{
    period->step.change = change_at(search, baseline, position);
    period->previous = baseline.indices[baseline.count - 1];
    struct tp_change *change = &period->step.change;
    bool explained = !period->gradual && change->causes.count;
    // Drift is left to add up, or its small steps would each pass the threshold.
    bool large = !period->gradual || fabs(change->relative) > search->threshold;
    return change->kind != TP_CHANGE_NONE && large &&
           (explained || lasts(search, baseline, position, change->kind));
}

// A jump shows against the latest runs. A slow drift carries those along, and shows against the period's
// first.
static bool begins_period(const struct search *search, size_t position, struct tp_run_period *period)
{
    size_t length = position - search->start;
    size_t recent = TP_MIN(length, (size_t)TP_MAX_BASELINE_RUNS);
    if (find_change(search, runs_between(search, position - recent, position), position, period))
        return true;
    period->gradual = true;
    return length > recent && position + TP_LASTING_RUNS <= search->runs.count &&
           find_change(search, runs_between(search, search->start, search->start + recent), position, period);
}

static bool undoes(const struct tp_run_period *later, const struct tp_run_period *period)
{
    const struct tp_change *change = &period->step.change;
    if (change->kind == TP_CHANGE_VANISHED)
        return later->band.center > 0;
    if (change->kind == TP_CHANGE_FASTER)
        return later->band.center >= change->before.time_ns * (1 - change->noise);
    return later->band.center <= change->before.time_ns * (1 + change->noise);
}

// Appends the track's periods in those runs.
static void find_periods(tp_run_periods *trend, struct search search, size_t track, struct tp_run_set runs)
{
    search.track = track;
    search.runs = runs;
    size_t first_period = trend->count;
    struct tp_run_period period = {0};
    for (size_t end = 1; end <= runs.count; end++) {
        struct tp_run_period next = {0};
        if (end < runs.count && !begins_period(&search, end, &next))
            continue;
        struct tp_run_set own = runs_between(&search, search.start, end);
        period.first = own.indices[0];
        period.last = own.indices[own.count - 1];
        period.band = tp_track_band(search.workload, track, own);
        TP_PUSH(*trend, period);
        period = next;
        search.start = end;
    }
    for (size_t i = first_period + 1; i < trend->count; i++)
        for (size_t later = i + 1; later < trend->count && !trend->items[i].undone; later++)
            trend->items[i].undone = undoes(&trend->items[later], &trend->items[i]);
}

// Where names change every night, most kernels are absent from most runs.
static struct tp_run_set runs_around(const series *runs, const struct tp_track *kernel)
{
    size_t first, end;
    TP_FIRST_WHERE(first, runs->count, runs->items[first] >= kernel->first_run);
    TP_FIRST_WHERE(end, runs->count, runs->items[end] > kernel->last_run);
    first -= TP_MIN(first, (size_t)TP_MAX_BASELINE_RUNS);
    return (struct tp_run_set){runs->items + first, TP_MIN(runs->count, end + TP_LASTING_RUNS) - first};
}

// diff says which of a run's kernels fail, and which took over from another.
static void judge_kernels(struct tp_trends *trends, const struct search *search, size_t run)
{
    TP_SCOPED(tp_comparison)
    comparison = tp_compare(search->workload, TP_RUN_SET(trends->judgements[run].baseline), tp_one_run(&run),
                            search->threshold);
    TP_EACH(judged, comparison.changes) {
        TP_EACH(period, trends->kernels.items[judged->track]) {
            if (period->first == run && !period->gradual && period->step.change.kind == judged->kind) {
                // One step of a drift is not the regression.
                bool large =
                    judged->kind == TP_CHANGE_NEW || period->step.change.relative > search->threshold;
                period->step.change.regression = judged->regression && large;
                period->step.change.counterpart = judged->counterpart;
            }
        }
    }
}

static bool fails_by_kernels(const struct tp_judgement *judgement)
{
    return judgement->reading.step.verdict == TP_VERDICT_REGRESSION && !judgement->reading.by_step;
}

// Returns whether one of the series' regressions stands against the newest run's level.
static bool defer_to_verdicts(tp_run_periods *trend, const struct tp_judgement *judgements, size_t newest)
{
    bool stands = false;
    TP_EACH(period, *trend) {
        if (judgements[period->first].series != judgements[newest].series)
            continue;
        bool fails = period->step.change.regression &=
            fails_by_kernels(&judgements[period->first]) || fails_by_kernels(&judgements[period->last]);
        fails &= period->first > judgements[newest].next_baseline.indices[0];
        period->undone |= fails && judgements[newest].reading.step.verdict == TP_VERDICT_PASS;
        stands |= fails && !period->undone;
    }
    return stands;
}

// The page fails where diff does, also for changes that are each below the threshold.
static void agree_with_verdicts(struct tp_trends *trends, const struct search *search, size_t newest)
{
    const struct tp_judgement *judgements = trends->judgements;
    bool stands = defer_to_verdicts(&trends->total, judgements, newest);
    TP_EACH(trend, trends->kernels)
        stands |= defer_to_verdicts(trend, judgements, newest);
    if (stands || !fails_by_kernels(&judgements[newest]))
        return;
    struct tp_run_set baseline = TP_RUN_SET(judgements[newest].baseline);
    TP_FREED tp_run_periods periods = {0};
    tp_find_periods(&periods, search->workload, judgements, baseline.indices[0], false, search->threshold);
    TP_EACH(period, periods) {
        if (!period->step.change.regression || period->undone)
            continue;
        period->step.change =
            tp_compare_track(search->workload, TP_ALL_KERNELS, baseline, newest, search->threshold);
        period->step.change.kind = TP_CHANGE_SLOWER;
        period->step.change.regression = true;
        period->band = (struct tp_band){0};
        TP_PUSH(trends->total, *period);
        return;
    }
}

struct tp_trends tp_find_trends(const struct tp_workload *workload, struct tp_judgement *judgements,
                                double threshold)
{
    struct tp_trends trends = {
        judgements,
        .kernels = {tp_alloc(workload->track_count, sizeof(tp_run_periods)), workload->track_count}};
    struct search search = {workload, .threshold = threshold};
    for (size_t number = 1;; number++) {
        TP_FREED series runs = {0};
        for (size_t run = 0; run < workload->run_count; run++)
            if (judgements[run].series == number && !judgements[run].odd)
                TP_PUSH(runs, run);
        if (!runs.count)
            break;
        tp_find_periods(&trends.step, workload, judgements, runs.items[0], true, threshold);
        find_periods(&trends.total, search, TP_ALL_KERNELS, (struct tp_run_set){runs.items, runs.count});
        for (size_t track = 0; track < workload->track_count; track++)
            find_periods(&trends.kernels.items[track], search, track,
                         runs_around(&runs, &workload->tracks[track]));
        TP_EACH(run, runs)
            if (judgements[*run].baseline.count)
                judge_kernels(&trends, &search, *run);
        agree_with_verdicts(&trends, &search, runs.items[runs.count - 1]);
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
    free(trends->judgements);
}
