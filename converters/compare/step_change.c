// Each new run is compared with each run of the baseline. The median over the baseline gives a new run's
// change, and the mean of those the verdict's. All is in logarithms.
#include "converters/compare/step_change.h"

// Half the 95% interval of one run's mean, however many steps it has: clocks and memory layout differ between
// processes.
#define RUN_ERROR 0.015
// The share of the threshold that a regression's interval must clear. With none, one in 40 of the unchanged
// runs of a noisy program would fail.
#define CLEARED_SHARE 0.5
// How much less certain a median is than a mean.
#define MEDIAN_LOSS 1.25
// What only just settles a verdict does so every other time. This many times as much does in four of five.
#define SETTLING_FACTOR 2

// One run of the baseline against one new run.
struct trial {
    size_t run;
    struct tp_run_pair pair;
};

typedef TP_ARRAY(struct trial) trial_list;

// A figure over sets of runs. Its errors are squared, and already shrunk for the number of runs.
struct estimate {
    double log;
    // Those of the steps, of the whole runs, which is never less, of the hosts and of the load.
    struct tp_reach steps, runs, host, load;
    // Not squared.
    struct tp_reach neighbours;
};

static double weight_of(const struct tp_ratio *ratio)
{
    const struct tp_reach *own = &ratio->steps[TP_BEFORE];
    return 1 / (own->down * own->up + RUN_ERROR * RUN_ERROR);
}

// A short night weighs little. Returns the median, and sets *middle to the trial at it or just above it.
static double median_of(const trial_list *trials, enum tp_judged_figure figure, const struct trial **middle)
{
    TP_FREED TP_ARRAY(const struct trial *) order = {0};
    double total = 0, below = 0;
    TP_EACH(trial, *trials) {
        if (isnan(trial->pair.figures[figure].log))
            continue;
        TP_PUSH(order, trial);
        total += weight_of(&trial->pair.figures[figure]);
    }
    if (2 * order.count <= trials->count)
        return NAN;
    TP_SORT_BY(trial, order, (*trial)->pair.figures[figure].log);
    // Each stands at the middle of its weight, and the median lies on the line between two of them.
    double last_at = 0, last_log = order.items[0]->pair.figures[figure].log;
    TP_EACH(trial, order) {
        const struct tp_ratio *ratio = &(*trial)->pair.figures[figure];
        double at = below + weight_of(ratio) / 2;
        if (at >= total / 2 || trial == order.items + order.count - 1) {
            double share = (total / 2 - last_at) / (at - last_at);
            *middle = 2 * share > 1 || trial == order.items ? *trial : trial[-1];
            return last_log + share * (ratio->log - last_log);
        }
        below += weight_of(ratio);
        last_at = at;
        last_log = ratio->log;
    }
    return NAN;
}

// Half the 95% interval of one run, from the differences between neighbours, which a drift hardly widens.
static double error_between_runs(const trial_list *trials, enum tp_judged_figure figure)
{
    double squares = 0, weights = 0, count = 0;
    for (size_t i = 1; i < trials->count; i++) {
        const struct tp_ratio *a = &trials->items[i - 1].pair.figures[figure];
        const struct tp_ratio *b = &trials->items[i].pair.figures[figure];
        if (isnan(a->log - b->log))
            continue;
        double weight = 1 / (1 / weight_of(a) + 1 / weight_of(b));
        squares += weight * pow(a->log - b->log, 2) / 2;
        weights += weight;
        count++;
    }
    return count + 1 >= TP_FEWEST_FOR_SPREAD ? tp_student_factor(count) * sqrt(squares / weights) : 0;
}

static void add_squares(struct tp_reach *sum, struct tp_reach reach, double weight)
{
    sum->down += weight * reach.down * reach.down;
    sum->up += weight * reach.up * reach.up;
}

static struct tp_reach run_reach(struct tp_reach steps, double between_runs)
{
    return (struct tp_reach){fmax(tp_combined_error(steps.down, RUN_ERROR), between_runs),
                             fmax(tp_combined_error(steps.up, RUN_ERROR), between_runs)};
}

double tp_median_weight(double runs)
{
    return (runs > 2 ? MEDIAN_LOSS * MEDIAN_LOSS : 1) / runs;
}

// trials has a list for each new run.
static struct estimate estimate_of(const trial_list *trials, size_t repeats, enum tp_judged_figure figure)
{
    struct estimate sum = {0};
    double share = 1 / (double)repeats;
    TP_EACH_IN(own, trials, repeats) {
        const struct trial *middle = NULL;
        sum.log += share * median_of(own, figure, &middle);
        if (!middle)
            return sum;
        const struct tp_ratio *ratio = &middle->pair.figures[figure];
        double runs = (double)own->count, between_runs = error_between_runs(own, figure);
        double weights[] = {share * tp_median_weight(runs), share * share};
        for (enum tp_side side = 0; side < TP_SIDES; side++) {
            add_squares(&sum.steps, ratio->steps[side], weights[side]);
            add_squares(&sum.runs, run_reach(ratio->steps[side], between_runs), weights[side]);
        }
        add_squares(&sum.host, ratio->host, share);
        add_squares(&sum.load, ratio->load, share);
        sum.neighbours.down += share * ratio->neighbours.down;
        sum.neighbours.up += share * ratio->neighbours.up;
    }
    return sum;
}

static double low_of(const struct estimate *estimate)
{
    return expm1(estimate->log - estimate->neighbours.down -
                 sqrt(estimate->runs.down + estimate->host.down + estimate->load.down));
}

static double high_of(const struct estimate *estimate)
{
    return expm1(estimate->log + estimate->neighbours.up +
                 sqrt(estimate->runs.up + estimate->host.up + estimate->load.up));
}

enum tp_verdict tp_verdict_on(double relative, double low, double threshold)
{
    if (!(relative > threshold))
        return TP_VERDICT_PASS;
    return low > CLEARED_SHARE * threshold ? TP_VERDICT_REGRESSION : TP_VERDICT_INCONCLUSIVE;
}

// A part of the steps counts once it is sure. By their tails, a third of unchanged runs would be
// inconclusive.
static enum tp_verdict verdict_on(const struct estimate *estimate, enum tp_judged_figure figure,
                                  double threshold)
{
    if (figure == TP_FIGURE_TAIL || figure == TP_FIGURE_USUAL)
        return low_of(estimate) > threshold ? TP_VERDICT_REGRESSION : TP_VERDICT_PASS;
    return tp_verdict_on(expm1(estimate->log), low_of(estimate), threshold);
}

// What it would take for the same change to be a regression.
static struct tp_doubt doubt_of(const struct estimate *estimate, double threshold, double steps,
                                size_t repeats)
{
    double margin = estimate->log - log1p(CLEARED_SHARE * threshold);
    if (2 * estimate->neighbours.down > margin)
        return (struct tp_doubt){.source = TP_DOUBT_NEIGHBOURS};
    double room = pow(margin - estimate->neighbours.down, 2);
    double lasting = estimate->host.down + estimate->load.down;
    if (lasting >= room || lasting > estimate->runs.down)
        return (struct tp_doubt){.source = estimate->host.down > estimate->load.down ? TP_DOUBT_HOST
                                                                                     : TP_DOUBT_LOAD};
    double room_for_steps = room - lasting - (estimate->runs.down - estimate->steps.down);
    return (struct tp_doubt){
        .steps = room_for_steps > 0 ? ceil(SETTLING_FACTOR * steps * estimate->steps.down / room_for_steps)
                                    : INFINITY,
        .runs = ceil(SETTLING_FACTOR * (double)repeats * estimate->runs.down / (room - lasting))};
}

// Returns why no run of before can be compared with it, or NULL.
static const char *add_trials(trial_list *trials, const struct tp_workload *workload,
                              struct tp_run_set before, size_t after)
{
    const char *refusal = NULL;
    TP_EACH_IN(run, before.indices, before.count) {
        struct trial trial = {.run = *run};
        refusal = tp_compare_pair(&trial.pair, &workload->runs[*run], &workload->runs[after]);
        if (!refusal)
            TP_PUSH(*trials, trial);
    }
    return trials->count ? NULL : refusal;
}

static void judge(struct tp_step_change *step, const trial_list *trials, size_t repeats, double threshold,
                  double steps)
{
    for (enum tp_judged_figure figure = 0; figure < TP_FIGURES; figure++) {
        // Slower steps can be the price of losing long ones, if that is more than chance.
        if (figure == TP_FIGURE_USUAL && step->high <= threshold)
            continue;
        struct estimate estimate = estimate_of(trials, repeats, figure);
        enum tp_verdict verdict = verdict_on(&estimate, figure, threshold);
        // The rest leads too if it brings more than the step does.
        bool rest_leads = figure == TP_FIGURE_WITH_THE_REST && verdict && verdict == step->verdict &&
                          expm1(estimate.log) > 2 * step->change.relative;
        if (figure != TP_FIGURE_STEP && verdict <= step->verdict && !rest_leads)
            continue;
        step->figure = figure;
        step->verdict = verdict;
        step->change.relative = expm1(estimate.log);
        step->low = low_of(&estimate);
        step->high = high_of(&estimate);
        if (verdict == TP_VERDICT_INCONCLUSIVE)
            step->doubt = doubt_of(&estimate, threshold, steps, repeats);
    }
    struct tp_change *change = &step->change;
    change->noise = change->relative < 0 ? step->high - change->relative : change->relative - step->low;
    change->regression = step->verdict == TP_VERDICT_REGRESSION;
    change->kind = step->low > 0 ? TP_CHANGE_SLOWER : step->high < 0 ? TP_CHANGE_FASTER : TP_CHANGE_NONE;
}

struct tp_step_change tp_compare_steps(const struct tp_workload *workload, struct tp_run_set before,
                                       struct tp_run_set after, double threshold)
{
    struct tp_step_change step = {.typical = tp_newest_of(before), .change.track = TP_STEP};
    const struct tp_workload_run *new = &workload->runs[tp_newest_of(after)];
    TP_FREED trial_list *trials = tp_alloc(after.count, sizeof *trials);
    size_t repeats = 0;
    TP_EACH_IN(run, after.indices, after.count) {
        step.refusal = add_trials(&trials[repeats], workload, before, *run);
        repeats += !step.refusal;
    }
    const struct trial *middle = NULL;
    if (!step.refusal)
        median_of(&trials[repeats - 1], TP_FIGURE_STEP, &middle);
    if (middle) {
        step.typical = middle->run;
        step.pair = middle->pair;
        judge(&step, trials, repeats, threshold, (double)new->steps.profile.count);
    }
    step.change.before =
        (struct tp_kernel_figures){.count = 1, .time_ns = tp_step_ns(&workload->runs[step.typical])};
    step.change.after = (struct tp_kernel_figures){.count = 1, .time_ns = tp_step_ns(new)};
    step.change.effect_ns = step.change.after.time_ns - step.change.before.time_ns;
    TP_EACH_IN(own, trials, repeats)
        free(own->items);
    return step;
}

struct tp_reach tp_figure_reach(const struct tp_workload *workload, struct tp_run_set before,
                                struct tp_run_set after, enum tp_judged_figure figure)
{
    TP_FREED trial_list *trials = tp_alloc(after.count, sizeof *trials);
    size_t repeats = 0;
    TP_EACH_IN(run, after.indices, after.count)
        repeats += !add_trials(&trials[repeats], workload, before, *run);
    struct estimate estimate = estimate_of(trials, repeats, figure);
    // Too few of the runs may have that figure.
    if (isnan(estimate.log))
        estimate = estimate_of(trials, repeats, TP_FIGURE_STEP);
    TP_EACH_IN(own, trials, repeats)
        free(own->items);
    return (struct tp_reach){estimate.log - log1p(low_of(&estimate)),
                             log1p(high_of(&estimate)) - estimate.log};
}

struct tp_band tp_step_band(const struct tp_workload *workload, struct tp_run_set runs)
{
    struct tp_step_change step =
        tp_compare_steps(workload, runs, (struct tp_run_set){&runs.indices[runs.count - 1], 1}, 0);
    return (struct tp_band){step.change.before.time_ns, log((1 + step.high) / (1 + step.low)) / 2};
}
