// Of the lists of steps that a survey makes, named ranges count first, then the agent's marks of steps, then
// the loop tree. The chosen steps are then told apart: warm-up, those that recording slowed or saw only in
// part, and those whose time is not known, which are dropped.
#include "converters/steps/step_finder.h"

#include "common/function_name.h"
#include "converters/knowledge/step_kinds.h"
#include "converters/steps/survey.h"
#include "converters/util/median.h"
#include "converters/util/parallel.h"
#include "converters/util/progress.h"

enum {
    // Preparing goes on if it resumes within this many steps. CUDA graphs, for one, are captured in the
    // third.
    WARM_UP_REACH = 3,
};

// A step is slow at this many times the usual one. The host's noise stays below that.
#define SLOW_FACTOR 1.5
// The usual step is not the median, since a server's large batches are usual too, and not the longest, which
// may be a stall.
#define USUAL_QUANTILE 0.85
// What lasts for more of the steps is what the program does, and no warm-up.
#define MOST_WARM_UP_SHARE 0.5
// Operators are switched next to a step's mark, and not at the very same time. This is a share of the step.
#define SWITCHING_SLACK 0.02
// What recording operators adds at most to a step and to each launch, and the share of a step that does not
// matter.
#define OPERATORS_STEP_NS 2e6
#define OPERATORS_LAUNCH_NS 15e3
#define NEGLIGIBLE_SHARE 0.02

// loop is a kind that is apart, or NULL for the main loop.
static bool is_in_loop(const struct tp_steps *steps, const struct tp_step *step,
                       const struct tp_step_kind *loop)
{
    return loop ? loop == &steps->kinds.items[step->kind] : !tp_step_is_beside(steps, step);
}

// Of the loop's last steps, as many as count.
static uint64_t usual_ns(const struct tp_steps *steps, const struct tp_step_kind *loop, size_t count)
{
    TP_FREED TP_ARRAY(uint64_t) durations = {0};
    for (size_t i = steps->list.count; durations.count < count && i-- > 0;) {
        const struct tp_step *step = &steps->list.items[i];
        if (is_in_loop(steps, step, loop))
            TP_PUSH(durations, step->end_ns - step->start_ns);
    }
    return tp_quantile_of(durations.items, durations.count, USUAL_QUANTILE);
}

// Warm-up is the series of a loop's steps at its start that compile or are slow. A library loads a
// kernel for each new shape, for as long as those come, so after the first step such a load counts only in a
// slow one. Of a series that is too long, only the first step is left out. Returns the position of the first
// step after it.
static size_t find_steady(const struct tp_steps *steps, const struct tp_step_kind *loop,
                          const struct tp_survey *survey)
{
    size_t all = 0;
    TP_EACH(step, steps->list)
        all += is_in_loop(steps, step, loop);
    size_t limit = TP_MIN((size_t)(MOST_WARM_UP_SHARE * (double)all), (size_t)TP_MOST_WARM_UP_STEPS);
    size_t seen = 0, count = 0, steady = 0, after_first = 0;
    double slow_ns = SLOW_FACTOR * (double)usual_ns(steps, loop, all - limit);
    for (size_t i = 0; limit && i < steps->list.count && seen < count + WARM_UP_REACH; i++) {
        const struct tp_step *step = &steps->list.items[i];
        if (!is_in_loop(steps, step, loop))
            continue;
        after_first = after_first ? after_first : i + 1;
        bool is_first = !seen, is_next = seen++ == count;
        bool is_slow = (double)(step->end_ns - step->start_ns) > slow_ns;
        bool loads = tp_periods_meeting(&survey->preparations.periods, step->start_ns, step->end_ns);
        if ((is_slow && (is_next || loads)) || (is_first && loads) ||
            tp_periods_meeting(&survey->compilations.periods, step->start_ns, step->end_ns)) {
            count = seen;
            steady = i + 1;
        }
        if (count > limit)
            return after_first;
    }
    return steady;
}

static void flag_operators(struct tp_step *step, const struct tp_periods *with_operators)
{
    uint64_t slack_ns = (uint64_t)(SWITCHING_SLACK * (double)(step->end_ns - step->start_ns));
    uint64_t start_ns = step->start_ns + slack_ns, end_ns = step->end_ns - slack_ns;
    const struct tp_period *probe = tp_periods_meeting(with_operators, start_ns, end_ns);
    step->probed = probe != NULL;
    step->has_operators = probe && probe->start_ns <= start_ns && probe->end_ns >= end_ns;
}

// A window opens and closes at a step's mark, and holds the program up at both.
static void flag_scheduled(struct tp_step *step, uint64_t lead_ns, const struct tp_periods *between_windows)
{
    const struct tp_period *off = tp_periods_meeting(between_windows, step->start_ns - 1, step->end_ns);
    step->observed = !off;
    step->slowed = !off || off->start_ns > lead_ns || off->end_ns < step->end_ns;
}

// Where steps are long and launch little, those with operators are as good as any, and there are few to
// spare.
static bool operators_are_negligible(const struct tp_steps *steps, const struct tp_process *process)
{
    double ns = 0, count = 0, all = 0;
    TP_EACH(step, steps->list) {
        all += step->weight;
        ns += step->warm_up ? 0 : (double)step->weight * (double)(step->end_ns - step->start_ns);
        count += step->warm_up ? 0 : step->weight;
    }
    if (!count || tp_is_windowed(process->header))
        return false;
    double cost_ns = OPERATORS_STEP_NS + (double)process->totals->runs / all * OPERATORS_LAUNCH_NS;
    return cost_ns < NEGLIGIBLE_SHARE * ns / count;
}

// Sets the flags, and drops the steps whose time is not known. Marks go on between windows, and launches do
// not.
static void flag_steps(struct tp_steps *steps, const struct tp_survey *survey,
                       const struct tp_process *process)
{
    bool scheduled = process->header->every_ns, times_operators = operators_are_negligible(steps, process);
    size_t kept = 0;
    struct tp_step before = {0};
    for (size_t i = 0; i < steps->list.count; i++) {
        struct tp_step step = steps->list.items[i];
        // The GPU may still be working on the step before.
        uint64_t lead_ns = step.start_ns - TP_MIN(step.start_ns, i ? step.end_ns - step.start_ns : 0);
        lead_ns = i && before.end_ns == step.start_ns ? before.start_ns : lead_ns;
        before = step;
        bool in_one_window = !tp_periods_meeting(&survey->between_windows, lead_ns, step.end_ns);
        if (tp_periods_meeting(&survey->paused, lead_ns, step.end_ns) ||
            tp_periods_meeting(&survey->damaged, lead_ns, step.end_ns) ||
            (!steps->are_marked && !in_one_window))
            continue;
        step.observed = in_one_window;
        if (scheduled && steps->are_marked)
            flag_scheduled(&step, lead_ns, &survey->between_windows);
        step.observed &= !tp_periods_meeting(&survey->lossy, step.start_ns, step.end_ns);
        flag_operators(&step, &survey->with_operators);
        step.probed &= !(step.has_operators && times_operators);
        steps->kinds.items[step.kind].has_unprobed |= !step.warm_up && !step.probed;
        steps->list.items[kept++] = step;
    }
    steps->list.count = kept;
    tp_steps_time_the_slowed_if_alone(steps);
}

static void flag_overlapping(struct tp_steps *steps, const struct tp_survey *survey, bool scheduled)
{
    size_t kept = 0;
    TP_EACH(step, steps->overlapping) {
        if (tp_periods_meeting(&survey->paused, step->start_ns, step->end_ns) ||
            (!steps->are_marked &&
             tp_periods_meeting(&survey->between_windows, step->start_ns, step->end_ns)))
            continue;
        if (scheduled && steps->are_marked)
            flag_scheduled(step, step->start_ns, &survey->between_windows);
        step->observed = false;
        flag_operators(step, &survey->with_operators);
        steps->overlapping.items[kept++] = *step;
    }
    steps->overlapping.count = kept;
}

static void count_step(struct tp_steps *steps, struct tp_step *step, const uint64_t *steady_from_ns,
                       uint32_t unlisted)
{
    step->warm_up = step->start_ns < steady_from_ns[step->kind];
    step->number += unlisted;
    steps->kinds.items[step->kind].steady_count += step->warm_up ? 0 : step->weight;
    if (!tp_step_is_beside(steps, step))
        *(step->warm_up ? &steps->warm_up_count : &steps->steady_count) += step->weight;
}

// Takes the list from the survey.
static struct tp_steps take_steps(struct tp_survey *survey, const struct tp_process *process,
                                  struct tp_step_list *list)
{
    struct tp_steps steps = tp_step_list_take(list);
    bool is_cut = list == &survey->cutter.list, by_optimizer = is_cut && survey->cutter.plan.by_marks;
    // The optimizer's first mark ends a step whose start is not known.
    uint32_t unlisted = survey->from_start && by_optimizer && steps.list.items[0].kind == 0;
    uint64_t steady_from_ns[TP_MAX_STEP_KINDS] = {0};
    for (size_t i = 0; survey->from_start && i < TP_MAX_STEP_KINDS; i++) {
        const struct tp_step_kind *loop = steps.kinds.items[i].apart ? &steps.kinds.items[i] : NULL;
        steady_from_ns[i] =
            i && !loop ? steady_from_ns[0] : steps.list.items[find_steady(&steps, loop, survey)].start_ns;
    }
    steps.steady_from_ns = steady_from_ns[steps.list.items[0].kind];
    steps.warm_up_count = unlisted;
    steps.steady_count = steps.kinds.items[0].steady_count;
    TP_EACH(step, steps.list)
        count_step(&steps, step, steady_from_ns, unlisted);
    TP_EACH(step, steps.overlapping)
        count_step(&steps, step, steady_from_ns, unlisted);
    steps.are_marked = is_cut ? survey->marks_only || by_optimizer : list != &survey->named;
    flag_steps(&steps, survey, process);
    flag_overlapping(&steps, survey, process->header->every_ns);
    return steps;
}

// Without steps, warm-up is what precedes the last compilation or capture, unless that is most of the work.
static uint64_t steady_without_steps(const struct tp_survey *survey, uint64_t prepared_ns)
{
    // Of the launches after that time, and of those before it.
    double launches[2] = {0}, gpu_ns[2] = {0};
    TP_EACH(event, survey->sample) {
        const struct tp_point *point = event->point;
        if (!point || !point->timed_launches)
            continue;
        launches[event->time_ns <= prepared_ns]++;
        gpu_ns[event->time_ns <= prepared_ns] += (double)point->gpu_ns / (double)point->timed_launches;
    }
    return prepared_ns && launches[0] > 0 && launches[1] <= launches[0] && gpu_ns[1] <= gpu_ns[0]
               ? prepared_ns + 1
               : 0;
}

static struct tp_steps choose_steps(struct tp_survey *survey, struct tp_process *process, const char *glob)
{
    if (survey->named.count) {
        survey->named.steps.source = TPAGENT__STEP_SOURCE__STEP_SOURCE_NAMED;
        survey->named.steps.glob = glob;
        tp_step_list_kind(&survey->named, &process->memory, TP_KIND_STEP);
        return take_steps(survey, process, &survey->named);
    }
    struct tp_step_list *marked =
        glob && !survey->marked.named.count ? NULL : tp_chosen_marks(&survey->marked, process);
    if (marked)
        return take_steps(survey, process, marked);
    survey->cutter.list.steps.glob = glob;
    if (survey->cutter.list.count && (!glob || survey->points.function))
        return take_steps(survey, process, &survey->cutter.list);
    return glob ? (struct tp_steps){.source = TPAGENT__STEP_SOURCE__STEP_SOURCE_NAMED, .glob = glob}
                : (struct tp_steps){0};
}

static struct tp_steps survey_steps(struct tp_process *process, const char *glob, bool marks_only,
                                    struct tp_life *weighing)
{
    // The agent's marks are there between windows too.
    TP_SCOPED(tp_survey)
    survey = {.glob = glob && strcmp(glob, process->header->step_glob) != 0 ? glob : NULL,
              .marks_only = marks_only,
              .weighing = weighing};
    survey.points.function = survey.glob && tp_names_a_function(glob) ? glob : NULL;
    tp_survey_process(&survey, process);
    if (weighing)
        tp_weighing_end(weighing, process);
    process->backward_caller = tp_names_copy_call(process->names, survey.backward_caller);
    struct tp_steps steps = choose_steps(&survey, process, glob);
    if (!steps.steady_count)
        steps.steady_from_ns = steady_without_steps(&survey, process->totals->warm_up_end_ns);
    return steps;
}

static void find_steps(struct tp_process *process, const char *glob, bool weighs)
{
    if (process->has_sought_steps)
        return;
    process->has_sought_steps = true;
    struct tp_life *weighing = weighs ? tp_weighing_begin(process) : NULL;
    // A budget's window is shorter than most steps, so what repeats within one would be a layer. A scheduled
    // window is long, and its launches are the last resort.
    process->steps = survey_steps(process, glob, tp_is_windowed(process->header), weighing);
    bool may_need_launches = !glob || tp_names_a_function(glob);
    if (process->header->every_ns && !process->steps.steady_count && may_need_launches)
        process->steps = survey_steps(process, glob, false, NULL);
}

void tp_find_steps(struct tp_trace *trace, struct tp_process *process)
{
    find_steps(process, trace->selection.step, false);
}

void tp_find_steps_and_weights(struct tp_trace *trace, struct tp_process *process)
{
    find_steps(process, trace->selection.step, true);
    tp_weigh_windows(process);
}

static void find_for_one(void *context, size_t job)
{
    struct tp_trace *trace = context;
    tp_find_steps_and_weights(trace, trace->processes.items[job]);
}

void tp_find_all_steps(struct tp_trace *trace)
{
    tp_progress_begin("Finding steps", tp_trace_bytes(trace));
    tp_parallel_for(trace->processes.count, find_for_one, trace);
    tp_progress_end();
}
