// Of the lists of steps that a survey makes, named ranges count first, then the leading optimizer's marks,
// then repeated launches. The chosen steps are then told apart: warm-up, those that recording slowed or saw
// only in part, and those whose time is not known, which are dropped.
#include "converters/steps/step_finder.h"

#include "converters/steps/survey.h"
#include "converters/util/median.h"
#include "converters/util/parallel.h"
#include "converters/util/progress.h"

enum {
    // Preparing goes on if it resumes within this many steps. CUDA graphs, for one, are captured in the
    // third.
    WARM_UP_REACH = 3,
    MOST_WARM_UP_STEPS = 1000,
    COMPARED_STEPS = 1001,
};

#define SLOW_FACTOR 1.5
#define USUAL_QUANTILE 0.85

// The duration that most of the later steps stay below.
static uint64_t settled_ns(const struct tp_steps *steps)
{
    uint64_t durations[COMPARED_STEPS];
    size_t count = TP_MIN((steps->list.count + 1) / 2, (size_t)COMPARED_STEPS);
    for (size_t i = 0; i < count; i++) {
        const struct tp_step *step = &steps->list.items[steps->list.count - 1 - i];
        durations[i] = step->end_ns - step->start_ns;
    }
    return tp_quantile_of(durations, count, USUAL_QUANTILE);
}

// Warm-up is the unbroken series of steps at the start that prepare something or are slow. Where half of all
// steps are like that, it is what the program does, and only the first is left out.
static size_t count_warm_up(const struct tp_steps *steps, const struct tp_periods *preparations)
{
    size_t limit = TP_MIN(steps->list.count / 2, (size_t)MOST_WARM_UP_STEPS), count = 0;
    double slow_ns = SLOW_FACTOR * (double)settled_ns(steps);
    for (size_t i = 0; i < TP_MIN(count + WARM_UP_REACH, steps->list.count); i++) {
        const struct tp_step *step = &steps->list.items[i];
        if (tp_periods_meeting(preparations, step->start_ns, step->end_ns) ||
            (i == count && (double)(step->end_ns - step->start_ns) > slow_ns))
            count = i + 1;
        if (count > limit)
            return TP_MIN(limit, 1U);
    }
    return count;
}

static void flag_operators(struct tp_step *step, const struct tp_periods *with_operators)
{
    // Operators are switched next to a step's mark, and not at the very same time.
    uint64_t slack_ns = (step->end_ns - step->start_ns) / 50;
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

// Sets the flags, and drops the steps whose time is not known. Marks go on between windows, and launches do
// not.
static void flag_steps(struct tp_steps *steps, const struct tp_survey *survey, bool scheduled)
{
    size_t kept = 0, unprobed = 0;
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
        unprobed += !step.warm_up && !step.probed;
        steps->list.items[kept++] = step;
    }
    steps->list.count = kept;
    steps->all_probed = kept && !unprobed;
    tp_steps_time_the_slowed_if_alone(steps);
}

static struct tp_step_list *leading_optimizer(struct tp_survey *survey)
{
    struct tp_step_list *best = &survey->optimizers[0].list;
    for (size_t i = 1; i < TP_SURVEYED_OPTIMIZERS; i++)
        best = survey->optimizers[i].list.count >= best->count ? &survey->optimizers[i].list : best;
    return tp_optimizer_leads(&survey->sample, best->count + 1, best->first_ns, best->last_ns) ? best : NULL;
}

// Takes the list from the survey.
static struct tp_steps take_steps(struct tp_survey *survey, struct tp_process *process,
                                  struct tp_step_list *list, Tpagent__StepSource source)
{
    struct tp_steps steps = tp_step_list_take(list);
    steps.source = source;
    if (!steps.kinds.count)
        steps.kinds.items[steps.kinds.count++].name =
            source == TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER ? "train" : "step";
    bool repeated = list == &survey->repeated.list;
    // The optimizer's first mark ends a step whose start is not known.
    uint32_t unlisted =
        survey->from_start && !repeated && source == TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER;
    size_t warm_up = survey->from_start ? count_warm_up(&steps, &survey->preparations) : 0;
    for (size_t i = 0; i < steps.list.count; i++) {
        steps.list.items[i].warm_up = i < warm_up;
        steps.list.items[i].number += unlisted;
    }
    steps.steady_from_ns = survey->from_start ? steps.list.items[warm_up].start_ns : 0;
    steps.warm_up_count = unlisted;
    // The last opener begins a step whose end is not known.
    steps.steady_count = steps.kinds.items[0].steady_count = repeated;
    TP_EACH(step, steps.list) {
        steps.kinds.items[step->kind].steady_count += step->warm_up ? 0 : step->weight;
        if (!tp_step_is_beside(&steps, step))
            *(step->warm_up ? &steps.warm_up_count : &steps.steady_count) += step->weight;
    }
    steps.are_marked = repeated ? survey->marks_only : list != &survey->named || !survey->glob;
    flag_steps(&steps, survey, process->header->every_ns);
    return steps;
}

// The start of a long run may be unlike the rest of it, as when it evaluates first. Then the middle decides.
static void try_the_middle(struct tp_survey *survey, struct tp_process *process)
{
    TP_SCOPED(tp_survey) middle = {.marks_only = survey->marks_only, .passed_over = survey->launches / 2};
    tp_survey_release(survey);
    tp_survey_process(&middle, process);
    // Of the sample, only the keys stay, since the delimiters are among them.
    *survey = (struct tp_survey){.marks_only = middle.marks_only,
                                 .repeated.delimiters = middle.repeated.delimiters,
                                 .sample = middle.sample};
    middle.sample = (struct tp_launch_sample){0};
    survey->sample.launches.count = survey->sample.waits.count = 0;
    survey->sample.gpu_ns = survey->sample.runs = 0;
    if (middle.repeated.delimiters.opener)
        tp_survey_process(survey, process);
}

// Without steps, warm-up is what precedes the last compilation or capture, unless that is most of the work.
static uint64_t steady_without_steps(const struct tp_launch_sample *sample, uint64_t prepared_ns)
{
    size_t first = tp_sample_position(sample, prepared_ns + 1);
    if (!prepared_ns || first == sample->launches.count)
        return 0;
    const struct tp_keyed_launch *before = &sample->launches.items[first];
    return before->runs <= sample->runs / 2 && before->gpu_ns <= sample->gpu_ns / 2 ? prepared_ns + 1 : 0;
}

static struct tp_steps choose_steps(struct tp_survey *survey, struct tp_process *process, const char *glob)
{
    if (survey->named.count)
        return take_steps(survey, process, &survey->named, TPAGENT__STEP_SOURCE__STEP_SOURCE_NAMED);
    struct tp_step_list *marked = tp_chosen_marks(&survey->marked, process);
    if (marked)
        return take_steps(survey, process, marked, marked->steps.source);
    if (glob)
        return (struct tp_steps){.source = TPAGENT__STEP_SOURCE__STEP_SOURCE_NAMED};
    struct tp_step_list *list = leading_optimizer(survey);
    if (!list && survey->is_long && survey->delimited_launches < survey->launches / 2)
        try_the_middle(survey, process);
    Tpagent__StepSource source =
        list ? TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER : survey->repeated.delimiters.source;
    list = list ? list : &survey->repeated.list;
    if (!list->count)
        return (struct tp_steps){0};
    return take_steps(survey, process, list, source);
}

static struct tp_steps survey_steps(struct tp_process *process, const char *glob, bool marks_only,
                                    struct tp_life *weighing)
{
    const char *recorded = process->header->step_glob;
    // The agent's marks are there between windows too.
    TP_SCOPED(tp_survey)
    survey = {.glob = glob && strcmp(glob, recorded) != 0 ? glob : NULL,
              .marks_only = marks_only,
              .weighing = weighing};
    tp_survey_process(&survey, process);
    if (weighing)
        tp_weighing_end(weighing, process);
    process->backward_caller = tp_names_copy_call(process->names, survey.backward_caller);
    uint64_t prepared_ns = process->totals->warm_up_end_ns;
    uint64_t steady_ns = steady_without_steps(&survey.sample, prepared_ns);
    struct tp_steps steps = choose_steps(&survey, process, glob);
    if (!steps.steady_count)
        steps.steady_from_ns = steady_ns;
    if (steps.source == TPAGENT__STEP_SOURCE__STEP_SOURCE_NAMED)
        steps.glob = glob ? glob : recorded;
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
    if (process->header->every_ns && process->steps.source == TPAGENT__STEP_SOURCE__STEP_SOURCE_NONE)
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
