// Each run's parts are scaled to the work of one run of the baseline. A part's change is then the mean of the
// new runs less the median of the baseline's. One busy host stretches all parts alike, so their errors add in
// full.
#include "converters/compare/job_change.h"

#include "converters/util/median.h"

// However alike a history's runs were, a part may differ by this share of itself, as two processes' steps do.
#define LEAST_NOISE 0.02
// A part that moved by less of the job is not called changed.
#define TELLING_SHARE 0.005

struct scaled_job {
    const struct tp_run_job *job;
    double work;
    // As it ran, and for the reference's work.
    double measured_ns[TP_PARTS];
    double ns[TP_PARTS];
};

typedef TP_ARRAY(struct scaled_job) scaled_jobs;

const char *tp_lack_of_job(const struct tp_workload_run *run)
{
    if (run->job.is_known)
        return NULL;
    TP_EACH(process, run->summary.processes)
        if ((*process)->selection[0])
            return tp_text("is a selection (%s), and no whole job", (*process)->selection);
    return "is a summary without the job's parts: summarize its trace again";
}

// Warm-up is a part of start-up, so a run that warms up for longer has fewer steady steps left to make.
static double work_by_count(const struct tp_workload_run *reference, const struct tp_workload_run *run,
                            const struct tp_run_pair *pair)
{
    double steps =
        (reference->job.steps + (double)reference->steps.profile.leader->steps.warm_up) / pair->load.scale -
        (double)run->steps.profile.leader->steps.warm_up;
    double work = (steps >= 1 ? steps : reference->job.steps / pair->load.scale) / run->job.steps;
    const struct tp_ratio *loop = &pair->figures[TP_FIGURE_LOOP];
    return isnan(loop->log) ? work : work * exp(loop->log - pair->figures[TP_FIGURE_STEP].log);
}

// Counting says nothing of the work where steps come in many sizes.
static bool has_sizes(const struct tp_workload_run *reference, const struct tp_workload_run *run,
                      enum tp_division division)
{
    return division >= TP_BY_MARKED_SIZE &&
           reference->steps.times.groups[division].count + run->steps.times.groups[division].count > TP_SIDES;
}

static bool interrupts_steps(const struct tp_workload_run *run)
{
    return run->job.ns[TP_PART_STALL] > 0 || run->job.ns[TP_PART_CHECKPOINT] > 0;
}

// A stall is a part of its own, so it must not count in the steps too.
static enum tp_judged_figure figure_of(const struct tp_workload_run *reference,
                                       const struct tp_workload_run *run, const struct tp_run_pair *pair)
{
    if (!isnan(pair->figures[TP_FIGURE_LOOP].log))
        return TP_FIGURE_LOOP;
    bool has_others = pair->holds_the_rest || interrupts_steps(reference) || interrupts_steps(run);
    return has_others ? TP_FIGURE_USUAL : TP_FIGURE_STEP;
}

static bool has_time_in_steps(const struct tp_workload_run *run)
{
    return run->job.steps > 0 && run->job.ns[TP_PART_STEPS] > 0;
}

// Leaves out a run whose steps cannot be compared with the reference's.
static void add_scaled(scaled_jobs *jobs, const struct tp_workload_run *reference,
                       const struct tp_workload_run *run, bool from_process_start)
{
    struct scaled_job scaled = {&run->job, .work = reference->work / run->work};
    double steps_ns = run->job.ns[TP_PART_STEPS], like_for_like = 1;
    if (run != reference && has_time_in_steps(reference) && has_time_in_steps(run)) {
        struct tp_run_pair pair;
        if (tp_compare_pair(&pair, reference, run))
            return;
        like_for_like = exp(-pair.host_effect - pair.own_effect);
        scaled.work = has_sizes(reference, run, pair.load.division)
                          ? reference->job.ns[TP_PART_STEPS] *
                                exp(pair.figures[figure_of(reference, run, &pair)].log) /
                                (steps_ns * like_for_like)
                          : work_by_count(reference, run, &pair);
    }
    memcpy(scaled.measured_ns, run->job.ns, sizeof scaled.measured_ns);
    scaled.measured_ns[TP_PART_START_UP] -= from_process_start ? 0 : run->job.before_cuda_ns;
    for (enum tp_part part = 0; part < (enum tp_part)TP_PARTS; part++)
        scaled.ns[part] = scaled.measured_ns[part] + run->job.growing_ns[part] * (scaled.work - 1);
    scaled.ns[TP_PART_STEPS] *= like_for_like;
    TP_PUSH(*jobs, scaled);
}

static double mean_ns(const scaled_jobs *jobs, enum tp_part part)
{
    double ns = 0;
    TP_EACH(job, *jobs)
        ns += job->ns[part];
    return ns / (double)jobs->count;
}

static double median_ns(const scaled_jobs *jobs, enum tp_part part)
{
    TP_FREED TP_ARRAY(double) values = {0};
    TP_EACH(job, *jobs)
        TP_PUSH(values, job->ns[part]);
    return tp_median(values.items, values.count);
}

// Of the new runs' time in a part that was measured once in each run.
static struct tp_reach host_reach_ns(const scaled_jobs sides[TP_SIDES], enum tp_part part,
                                     const double ns[TP_SIDES])
{
    double runs = (double)sides[TP_BEFORE].count;
    // The error of the difference, in errors of one run.
    double errors = sqrt(tp_median_weight(runs) + 1 / (double)sides[TP_AFTER].count);
    double factor = pow(TP_HOST_ALLOWANCE, errors / sqrt(TP_SIDES));
    if (runs < TP_FEWEST_FOR_SPREAD)
        return (struct tp_reach){ns[TP_AFTER] * (1 - 1 / factor), ns[TP_AFTER] * (factor - 1)};
    struct tp_moments moments = {0};
    TP_EACH(job, sides[TP_BEFORE])
        tp_moments_add(&moments, job->ns[part]);
    double spread_ns = tp_student_factor(runs - 1) * sqrt(tp_variance_of(&moments)) * errors;
    // What the part grew by varies too. Of a new part, the history knows nothing.
    double share = ns[TP_BEFORE] > 0 ? fmin(spread_ns / ns[TP_BEFORE], factor - 1) : factor - 1;
    double reach_ns = fmax(spread_ns, fmax(share, LEAST_NOISE) * ns[TP_AFTER]);
    return (struct tp_reach){reach_ns, reach_ns};
}

// Stalls are rare events: one proves nothing, and many prove their rate.
static double chance_of_stalls_ns(const scaled_jobs *jobs)
{
    double squares = 0;
    TP_EACH(job, *jobs)
        squares += job->work * job->work * job->job->stall_squares;
    return tp_student_factor(INFINITY) * sqrt(squares) / (double)jobs->count;
}

static struct tp_part_change compare_part(const scaled_jobs sides[TP_SIDES], enum tp_part part,
                                          const struct tp_reach *steps)
{
    const struct scaled_job *newest = &sides[TP_AFTER].items[sides[TP_AFTER].count - 1];
    struct tp_part_change change = {
        {median_ns(&sides[TP_BEFORE], part), mean_ns(&sides[TP_AFTER], part)},
        .scale = newest->measured_ns[part] > 0 ? newest->ns[part] / newest->measured_ns[part] : 1};
    double ns = change.ns[TP_AFTER];
    struct tp_reach reach = host_reach_ns(sides, part, change.ns);
    if (part == TP_PART_STEPS && steps) {
        reach = (struct tp_reach){-ns * expm1(-steps->down), ns * expm1(steps->up)};
    } else if (part == TP_PART_STALL) {
        double chance_ns =
            tp_combined_error(chance_of_stalls_ns(&sides[TP_BEFORE]), chance_of_stalls_ns(&sides[TP_AFTER]));
        reach = (struct tp_reach){fmax(reach.down, chance_ns), fmax(reach.up, chance_ns)};
    }
    // It may come once, as a last evaluation does, and would then not grow with the work.
    double unscaled_ns = part == TP_PART_STEPS ? ns : ns / change.scale;
    change.low_ns =
        fmax(fmin(ns, unscaled_ns) * (ns > 0 ? 1 - reach.down / ns : 0), 0) - change.ns[TP_BEFORE];
    change.high_ns = fmax(ns, unscaled_ns) + reach.up - change.ns[TP_BEFORE];
    return change;
}

static enum tp_change_kind kind_of(const struct tp_part_change *change)
{
    return change->low_ns > 0 ? TP_CHANGE_SLOWER : change->high_ns < 0 ? TP_CHANGE_FASTER : TP_CHANGE_NONE;
}

static struct tp_part_change sum_of(const struct tp_part_change parts[TP_PARTS])
{
    struct tp_part_change whole = {0};
    // By whether they are the stalls', which come by a chance of their own.
    struct tp_reach reaches[2] = {0};
    TP_EACH_IN(part, parts, TP_PARTS) {
        whole.ns[TP_BEFORE] += part->ns[TP_BEFORE];
        whole.ns[TP_AFTER] += part->ns[TP_AFTER];
        struct tp_reach *reach = &reaches[part == &parts[TP_PART_STALL]];
        reach->down += tp_part_effect_ns(part) - part->low_ns;
        reach->up += part->high_ns - tp_part_effect_ns(part);
    }
    whole.low_ns = tp_part_effect_ns(&whole) - tp_combined_error(reaches[false].down, reaches[true].down);
    whole.high_ns = tp_part_effect_ns(&whole) + tp_combined_error(reaches[false].up, reaches[true].up);
    whole.kind = kind_of(&whole);
    return whole;
}

static void judge(struct tp_job_change *job, double threshold)
{
    job->whole = sum_of(job->parts);
    TP_EACH_IN(part, job->parts, TP_PARTS) {
        if (fabs(tp_share_of_job(job, tp_part_effect_ns(part))) >= TELLING_SHARE)
            part->kind = kind_of(part);
        job->sure_ns += part->kind == TP_CHANGE_NONE ? 0 : tp_part_effect_ns(part);
    }
    job->verdict = tp_verdict_on(tp_share_of_job(job, tp_part_effect_ns(&job->whole)),
                                 tp_share_of_job(job, job->whole.low_ns), threshold);
    // A lucky start-up must not pay for a part that surely got slower.
    if (job->verdict == TP_VERDICT_PASS && tp_share_of_job(job, job->sure_ns) > threshold)
        job->verdict = TP_VERDICT_INCONCLUSIVE;
}

static const char *refusal_for(const struct tp_workload *workload, const struct tp_run_set runs[TP_SIDES])
{
    static const char *const names[TP_SIDES] = {"baseline", "new run"};
    const struct tp_workload_run *new = &workload->runs[tp_newest_of(runs[TP_AFTER])];
    if (!new->job.is_known)
        return tp_text("the new run %s", tp_lack_of_job(new));
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        TP_EACH_IN(index, runs[side].indices, runs[side].count) {
            const struct tp_workload_run *run = &workload->runs[*index];
            if (!run->job.is_known)
                return tp_text("the %s %s", names[side], tp_lack_of_job(run));
            if (run->steps.profile.has_steps != new->steps.profile.has_steps)
                return tp_text("only the %s has steps, so their work cannot be matched",
                               names[new->steps.profile.has_steps]);
        }
    }
    return NULL;
}

struct tp_job_change tp_compare_jobs(const struct tp_workload *workload, struct tp_run_set before,
                                     struct tp_run_set after, const struct tp_step_change *step,
                                     double threshold)
{
    const struct tp_run_set runs[] = {before, after};
    const char *refusal = refusal_for(workload, runs);
    if (refusal || !before.count || (step && step->refusal))
        return (struct tp_job_change){.refusal = refusal || !step ? refusal : step->refusal};
    struct tp_job_change job = {.reference = step ? step->typical : tp_newest_of(before),
                                .from_process_start = true};
    const struct tp_workload_run *reference = &workload->runs[job.reference];
    const struct tp_workload_run *new = &workload->runs[tp_newest_of(after)];
    TP_EACH_IN(side, runs, TP_SIDES)
        TP_EACH_IN(run, side->indices, side->count)
            job.from_process_start &= workload->runs[*run].job.knows_beginning;
    // The steps' comparison has shown that the reference and the newest run are among them.
    scaled_jobs sides[TP_SIDES] = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        TP_EACH_IN(run, runs[side].indices, runs[side].count)
            add_scaled(&sides[side], reference, &workload->runs[*run], job.from_process_start);
    assert(sides[TP_BEFORE].count && sides[TP_AFTER].count);
    struct tp_reach steps =
        step ? tp_figure_reach(workload, before, after, figure_of(reference, new, &step->pair))
             : (struct tp_reach){0};
    const struct scaled_job *newest = &sides[TP_AFTER].items[sides[TP_AFTER].count - 1];
    for (enum tp_part part = 0; part < (enum tp_part)TP_PARTS; part++) {
        job.parts[part] = compare_part(sides, part, step ? &steps : NULL);
        job.measured_ns += newest->measured_ns[part];
    }
    job.work = newest->work;
    job.by_size = step && has_sizes(reference, new, step->pair.load.division);
    job.has_spread = sides[TP_BEFORE].count >= TP_FEWEST_FOR_SPREAD;
    free(sides[TP_BEFORE].items);
    free(sides[TP_AFTER].items);
    judge(&job, threshold);
    return job.whole.ns[TP_BEFORE] > 0
               ? job
               : (struct tp_job_change){.refusal = "none of the baseline's job was recorded"};
}
