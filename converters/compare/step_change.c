// A step has a device's part, which repeats within a few percent from process to process, and a host's part
// (idle time, copies and communication), which does not. Each is weighed against its own noise.
#include "converters/compare/step_change.h"

#include "converters/util/median.h"

// Of a step. Two launch-bound processes can differ by 20%, and a GPU-bound one can be close to launch-bound
// without showing it.
#define HOST_NOISE 0.3
// With this many more runs, the history's own spread has replaced that.
#define RUNS_TO_LEARN 6.0
#define DEVIATIONS 3.0
// Of a step. Less is no change, however quiet the history.
#define LEAST_CHANGE 0.02

enum {
    FEWEST_STEPS_FOR_STALL = 5,
};

// What the slowest step of each GPU took beyond the next slowest, divided by all steps.
static double stall_ns(const struct tp_workload_run *run)
{
    const struct tp_step_profile *profile = &run->steps.profile;
    const struct tp_stats *steps = &profile->durations;
    if (profile->count < FEWEST_STEPS_FOR_STALL)
        return 0;
    double limit_ns =
        (double)tp_stats_quantile(steps, 1 - ((double)profile->gpus + 0.5) / (double)steps->count);
    double excess_ns = 0;
    for (size_t i = 0; i < steps->bucket_count; i++)
        excess_ns +=
            (double)steps->buckets[i].count * fmax((double)tp_stats_bucket_ns(steps, i) - limit_ns, 0);
    return excess_ns / (double)steps->count * run->steps.scale;
}

static double kernels_per_step_ns(const struct tp_workload_run *run, double figure_ns)
{
    return figure_ns * run->units / tp_covered_steps(run);
}

static double device_ns(const struct tp_workload_run *run)
{
    const struct tp_step_profile *profile = &run->steps.profile;
    if (!profile->has_ledger)
        return fmin(kernels_per_step_ns(run, run->total.time_ns), tp_step_ns(run));
    double ns = profile->ns[TP_ENTRY_COMPUTE];
    // The usual gaps between queued kernels.
    TP_EACH(row, profile->costs.rows)
        ns += row->key.cause == TP_CAUSE_LAUNCH_LATENCY && !row->key.stack ? row->sum.ns : 0;
    return ns * run->steps.scale;
}

static double host_ns(const struct tp_workload_run *run)
{
    return tp_step_ns(run) - stall_ns(run) - device_ns(run);
}

static size_t typical_run(const struct tp_workload *workload, struct tp_run_set runs)
{
    TP_FREED TP_ARRAY(size_t)
        order = {.items = tp_memdup(runs.indices, runs.count * sizeof(size_t)), .count = runs.count};
    TP_SORT_BY(run, order, tp_step_ns(&workload->runs[*run]));
    return order.items[runs.count / 2];
}

// Over so few runs the median distance often comes out far too small, so the plain deviation is a lower
// limit. That leaves out the slowest fifth of the runs, or a bad night would widen the band.
static double learnt_host_noise_ns(const struct tp_workload *workload, struct tp_run_set runs)
{
    if (runs.count < 3)
        return 0;
    TP_FREED double *values = tp_alloc(runs.count, sizeof *values);
    for (size_t i = 0; i < runs.count; i++)
        values[i] = host_ns(&workload->runs[runs.indices[i]]);
    double center = tp_median(values, runs.count);
    size_t kept = runs.count - (runs.count + 4) / 5;
    double squares = 0;
    for (size_t i = 0; i < kept; i++)
        squares += (values[i] - center) * (values[i] - center);
    double deviation = fmax(sqrt(squares / (double)(kept - 1)), tp_deviation(values, runs.count, center));
    return DEVIATIONS * (1 + 2 / (double)runs.count) * deviation;
}

static double host_noise_ns(const struct tp_workload *workload, struct tp_run_set runs, double step_ns)
{
    double unlearnt = fmax(1 - (double)(runs.count - 1) / RUNS_TO_LEARN, 0);
    return fmax(unlearnt * HOST_NOISE * step_ns, learnt_host_noise_ns(workload, runs));
}

static double device_noise_ns(const struct tp_workload *workload, struct tp_run_set runs,
                              const struct tp_workload_run *typical)
{
    return tp_track_band(workload, TP_ALL_KERNELS, runs).noise * device_ns(typical);
}

struct tp_band tp_step_band(const struct tp_workload *workload, struct tp_run_set runs)
{
    const struct tp_workload_run *typical = &workload->runs[typical_run(workload, runs)];
    double noise_ns = fmax(device_noise_ns(workload, runs, typical), learnt_host_noise_ns(workload, runs));
    return (struct tp_band){tp_step_ns(typical), noise_ns / tp_step_ns(typical)};
}

// The series of steps beside the main loop, such as evaluations.
struct detours {
    // Of one GPU, and for each step of the main loop.
    double count;
    double rate;
    double each_ns;
};

static struct detours detours_of(const struct tp_workload_run *run)
{
    const struct tp_step_profile *profile = &run->steps.profile;
    double count = profile->beside_series;
    return (struct detours){.count = count,
                            .rate = count / fmax((double)profile->leader->steps.steady, 1) * run->steps.scale,
                            .each_ns = count > 0 ? profile->beside_ns / count : 0};
}

// They count by how much longer each takes. That there are more of them counts only once they recur, as a
// shorter run has as many of those that come once.
static double beside_effect_ns(const struct tp_workload_run *before, const struct tp_workload_run *after)
{
    struct detours old = detours_of(before);
    struct detours now = detours_of(after);
    if (now.count < TP_FEWEST_RECURRENCES)
        return 0;
    double before_ns = old.each_ns * (now.count >= old.count + TP_FEWEST_RECURRENCES ? old.rate : now.rate);
    double effect_ns = now.each_ns * now.rate - before_ns;
    return effect_ns > HOST_NOISE * fabs(before_ns) ? effect_ns : 0;
}

// Between windows, an evaluation cannot be told from the step around it. A baseline without kinds, in turn,
// sets the whole step around it apart. This is what such long steps add to the mean, up to what only the
// baseline set apart.
static double hidden_beside_ns(const struct tp_workload_run *before, const struct tp_workload_run *after)
{
    struct detours old = detours_of(before);
    struct detours now = detours_of(after);
    const struct tp_stats *steps = &after->steps.profile.durations;
    if (old.count == 0 || (now.count > 0 && before->steps.profile.leader->steps.n_kinds))
        return 0;
    old.each_ns -= now.each_ns;
    double usual_ns = (double)tp_stats_quantile(steps, 0.5);
    double hidden_ns = 0;
    for (size_t i = 0; i < steps->bucket_count; i++) {
        double excess_ns = (double)tp_stats_bucket_ns(steps, i) - usual_ns;
        hidden_ns += excess_ns > old.each_ns / 2 ? (double)steps->buckets[i].count * excess_ns : 0;
    }
    return fmax(fmin(hidden_ns / (double)steps->count * after->steps.scale, old.each_ns * old.rate), 0);
}

// How much slower per run the kernels between and after the steps got.
static double outside_effect_ns(const struct tp_workload *workload, struct tp_run_set before,
                                const struct tp_workload_run *typical, size_t after)
{
    const struct tp_workload_run *run = &workload->runs[after];
    const struct tp_step_profile *profile = &run->steps.profile;
    double gpus_of_process = fmax((double)profile->gpus / (double)run->summary.processes.count, 1);
    if (!profile->has_ledger ||
        run->total.count * run->units <= 1.02 * profile->runs * run->steps.covered * gpus_of_process)
        return 0;
    struct tp_change total = tp_compare_track(workload, TP_ALL_KERNELS, before, after, 0);
    double inside_ns = fmax(device_ns(run) - device_ns(typical), 0);
    double effect_ns = kernels_per_step_ns(run, total.per_run_effect_ns) / gpus_of_process - inside_ns;
    return effect_ns > total.noise * kernels_per_step_ns(run, total.before.time_ns) ? effect_ns : 0;
}

// The change of the usual step, with a single stall left out.
struct weighing {
    double effect_ns;
    // The part of it that is not put down to chance.
    double believed_ns;
    double device_noise_ns;
    // That of the host where the host's part decides, else that of the device.
    double noise_ns;
    bool has_host_cause;
};

static struct weighing weigh(const struct tp_workload *workload, struct tp_run_set before,
                             const struct tp_workload_run *old, const struct tp_workload_run *new)
{
    double device_effect_ns = device_ns(new) - device_ns(old);
    double host_effect_ns = host_ns(new) - host_ns(old);
    struct weighing result = {.effect_ns = device_effect_ns + host_effect_ns,
                              .device_noise_ns = device_noise_ns(workload, before, old)};
    // Growth is in the direction that the step moved. Idle time that a slower kernel fills is always
    // believed.
    double sign = result.effect_ns < 0 ? -1 : 1;
    double host_growth_ns = sign * host_effect_ns;
    double caused_ns = host_growth_ns <= 0 ? host_growth_ns
                       : sign > 0          ? tp_newly_caused_since_ns(workload, before, new, host_growth_ns)
                                           : tp_newly_caused_ns(new, old, host_growth_ns);
    double host_limit_ns = host_noise_ns(workload, before, tp_step_ns(old));
    double certain_ns = sign * device_effect_ns + caused_ns;
    double growth_ns = host_growth_ns > host_limit_ns ? sign * result.effect_ns : certain_ns;
    double least_ns = fmax(result.device_noise_ns, LEAST_CHANGE * tp_step_ns(old));
    result.believed_ns = growth_ns > result.device_noise_ns ? sign * growth_ns : 0;
    result.has_host_cause = caused_ns > least_ns;
    bool host_decides = certain_ns <= least_ns && host_growth_ns - caused_ns > least_ns;
    result.noise_ns = fmax(result.device_noise_ns, host_decides ? host_limit_ns : 0);
    return result;
}

struct tp_step_change tp_compare_steps(const struct tp_workload *workload, struct tp_run_set before,
                                       struct tp_run_set repeats, double threshold)
{
    size_t after = tp_newest_of(repeats);
    struct tp_step_change step = {.typical = typical_run(workload, before)};
    const struct tp_workload_run *old = &workload->runs[step.typical];
    const struct tp_workload_run *new = &workload->runs[after];
    struct weighing weighing = weigh(workload, before, old, new);
    double hidden_ns = fmin(hidden_beside_ns(old, new), fmax(weighing.believed_ns, 0));
    weighing.believed_ns -= hidden_ns;
    double step_ns = tp_step_ns(old);
    double effect_ns = tp_step_ns(new) - step_ns;
    step.has_host_cause = weighing.has_host_cause;
    double beside_ns = beside_effect_ns(old, new);
    step.is_beside = beside_ns > 0;
    if (step.is_beside) {
        struct detours was = detours_of(old), now = detours_of(new);
        step.more_often_ns = beside_ns - fmax(now.each_ns - was.each_ns, 0) * now.rate;
    }
    step.outside_effect_ns = step.is_beside ? beside_ns : outside_effect_ns(workload, before, old, after);
    bool regression = weighing.believed_ns + step.outside_effect_ns > threshold * step_ns;
    bool changed = fabs(weighing.believed_ns) > fmin(LEAST_CHANGE, threshold) * step_ns;
    step.change =
        (struct tp_change){.track = TP_STEP,
                           .before = {.count = 1, .time_ns = step_ns},
                           .after = {.count = 1, .time_ns = tp_step_ns(new)},
                           .effect_ns = effect_ns,
                           .relative = effect_ns / step_ns,
                           .noise = fmax(weighing.noise_ns / step_ns, fmin(LEAST_CHANGE, threshold)),
                           .regression = regression};
    step.low = step.change.relative - step.change.noise;
    step.high = step.change.relative + step.change.noise;
    step.verdict = regression                         ? TP_VERDICT_REGRESSION
                   : step.change.relative > threshold ? TP_VERDICT_INCONCLUSIVE
                                                      : TP_VERDICT_PASS;
    if (regression || changed)
        step.change.kind = regression || weighing.believed_ns > 0 ? TP_CHANGE_SLOWER : TP_CHANGE_FASTER;
    if (!regression && effect_ns > fmax(threshold * step_ns, weighing.device_noise_ns))
        step.pass_reason = weighing.effect_ns <= threshold * step_ns               ? TP_PASS_STALL
                           : weighing.effect_ns - hidden_ns <= threshold * step_ns ? TP_PASS_BESIDE
                                                                                   : TP_PASS_HOST_NOISE;
    return step;
}
