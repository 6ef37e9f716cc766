// Two things begin a period. One is the first run of a stretch that fails against the level, so that each
// failure has its change point. The other is a jump against the period's recent runs. As in Chromium's
// performance dashboard, a jump must be beyond the noise, last for some runs, and look like a step.
#include "converters/history/change_points.h"

#include "converters/util/median.h"

// A change is a step if one run brings this share of it, and lasts while later runs keep as much.
#define STEP_SHARE 0.5

// Positions count within runs.
struct search {
    const struct tp_workload *workload;
    const struct tp_judgement *judgements;
    double threshold;
    TP_ARRAY(size_t) runs;
    // The median size of the change from one run to the next: the noise, or the rate of a drift.
    double usual_move;
    // The latest runs of the current period, without its odd nights.
    struct tp_few_runs recent;
};

static struct tp_step_change change_at(const struct search *search, struct tp_run_set before, size_t position)
{
    struct tp_reading reading =
        tp_read_runs(search->workload, before, tp_one_run(&search->runs.items[position]), search->threshold);
    return reading.refused ? (struct tp_step_change){0} : reading.step;
}

static const struct tp_judgement *judgement_at(const struct search *search, size_t position)
{
    return &search->judgements[search->runs.items[position]];
}

static enum tp_verdict verdict_at(const struct search *search, size_t position)
{
    return judgement_at(search, position)->reading.step.verdict;
}

static size_t lasting_end(const struct search *search, size_t position)
{
    return TP_MIN(position + TP_LASTING_RUNS, search->runs.count);
}

static bool lasts(const struct search *search, struct tp_run_set before, size_t position, double relative)
{
    for (size_t next = position + 1; next < lasting_end(search, position); next++)
        if (change_at(search, before, next).change.relative / relative < STEP_SHARE)
            return false;
    return true;
}

static bool keeps_passing(const struct search *search, size_t position)
{
    for (size_t next = position; next < lasting_end(search, position); next++)
        if (verdict_at(search, next) != TP_VERDICT_PASS)
            return false;
    return true;
}

// The first tries of a slower commit may be inconclusive.
static bool begins_failure(const struct search *search, size_t position)
{
    size_t end = position;
    bool fails = false;
    for (; end < search->runs.count && verdict_at(search, end) != TP_VERDICT_PASS; end++) {
        fails |= verdict_at(search, end) == TP_VERDICT_REGRESSION;
        if (search->workload->runs[search->runs.items[end]].accepted)
            return fails;
    }
    return fails && end >= lasting_end(search, position);
}

enum finding {
    STEADY,
    ODD_NIGHT,
    CHANGE,
};

static enum finding examine(const struct search *search, const struct tp_run_period *period, size_t position,
                            bool failing, struct tp_run_period *next)
{
    const struct tp_judgement *judgement = judgement_at(search, position);
    bool fails = !failing && begins_failure(search, position);
    struct tp_run_set before = fails ? TP_RUN_SET(judgement->baseline) : TP_RUN_SET(search->recent);
    *next = (struct tp_run_period){.first = search->runs.items[position],
                                   .step = change_at(search, before, position),
                                   .previous = period->last};
    struct tp_change *change = &next->step.change;
    if (!fails && change->kind == TP_CHANGE_NONE)
        return STEADY;
    if (!lasts(search, before, position, change->relative))
        return ODD_NIGHT;
    double move = change_at(search, tp_one_run(&period->last), position).change.relative;
    bool is_step = move / change->relative >= STEP_SHARE;
    if (fails) {
        change->kind = TP_CHANGE_SLOWER;
        change->regression = true;
        next->gradual = !is_step;
        next->previous = is_step ? period->last : tp_newest_of(before);
        return CHANGE;
    }
    change->regression &= failing;
    // In a drift, each run moves as far as this one.
    bool stands_out = fabs(move) > fmin(search->threshold, search->usual_move / STEP_SHARE);
    // The level knows the noise between runs better than a young period does.
    bool beyond_noise = fabs(change->relative) > judgement->reading.step.change.noise;
    return is_step && stands_out && beyond_noise ? CHANGE : STEADY;
}

static void add_run(struct search *search, struct tp_run_period *period, size_t run)
{
    struct tp_few_runs *recent = &search->recent;
    recent->count = run == period->first ? 0 : recent->count;
    if (recent->count == TP_MAX_BASELINE_RUNS)
        memmove(recent->indices, recent->indices + 1, --recent->count * sizeof(size_t));
    recent->indices[recent->count++] = period->last = run;
    if (tp_all_have_steps(search->workload, TP_RUN_SET(*recent), run))
        period->band = tp_step_band(search->workload, TP_RUN_SET(*recent));
}

static double usual_move(const struct search *search)
{
    size_t count = search->runs.count - 1;
    TP_FREED double *moves = tp_alloc(count, sizeof *moves);
    for (size_t i = 0; i < count; i++)
        moves[i] = fabs(change_at(search, tp_one_run(&search->runs.items[i]), i + 1).change.relative);
    return tp_median(moves, count);
}

void tp_find_periods(tp_run_periods *periods, const struct tp_workload *workload,
                     const struct tp_judgement *judgements, size_t start, bool by_step, double threshold)
{
    struct search search = {workload, judgements, .threshold = threshold};
    for (size_t run = start; run < workload->run_count; run++)
        if (judgements[run].series == judgements[start].series && !judgements[run].odd &&
            (!by_step || tp_has_steps(workload, run)))
            TP_PUSH(search.runs, run);
    if (!search.runs.count)
        return;
    search.usual_move = usual_move(&search);
    size_t first = periods->count;
    TP_APPEND(*periods)->first = search.runs.items[0];
    add_run(&search, &periods->items[first], search.runs.items[0]);
    // The periods from this one on have failed ever since, and nobody has accepted them.
    size_t failing = SIZE_MAX;
    for (size_t position = 1; position < search.runs.count; position++) {
        struct tp_run_period next;
        enum finding found =
            examine(&search, &periods->items[periods->count - 1], position, failing != SIZE_MAX, &next);
        bool recovers = keeps_passing(&search, position);
        for (size_t i = first + 1; i < periods->count; i++) {
            struct tp_run_period *earlier = &periods->items[i];
            const struct tp_change *change = &earlier->step.change;
            earlier->undone |= recovers && i >= failing && change->regression;
            if (found == CHANGE && !earlier->undone && next.step.change.kind != change->kind)
                earlier->undone =
                    change_at(&search, tp_one_run(&earlier->previous), position).change.kind != change->kind;
        }
        if (found == CHANGE) {
            failing = next.step.change.regression ? TP_MIN(failing, periods->count) : failing;
            TP_PUSH(*periods, next);
        }
        if (found != ODD_NIGHT)
            add_run(&search, &periods->items[periods->count - 1], search.runs.items[position]);
        if (recovers || workload->runs[search.runs.items[position]].accepted)
            failing = SIZE_MAX;
    }
    free(search.runs.items);
}
