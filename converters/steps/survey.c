// Steps are listed in three ways at once, and step_finder.c chooses afterwards: by named ranges, by each
// optimizer's marks, and by repeated launches. For the last, the first launches are kept as a sample. When
// that is full, its delimiters are found, and it and all later launches are cut into steps at them.
#include "converters/steps/survey.h"

#include "common/glob.h"
#include "converters/knowledge/naming.h"
#include "converters/trace/segment_reader.h"
#include "converters/trace/stacks.h"
#include "converters/util/median.h"

enum {
    SAMPLED_LAUNCHES = 384 << 10,
};

// A frame lists loads, launches and captures apart, so their times are sorted before they become periods.
static void settle_preparations(struct tp_survey *survey)
{
    TP_SORT(survey->unsorted_preparations, tp_compare_uint64);
    TP_EACH(time_ns, survey->unsorted_preparations)
        tp_periods_add(&survey->preparations, *time_ns, *time_ns + 1);
    survey->unsorted_preparations.count = 0;
}

static void cut(struct tp_survey *survey, const struct tp_launch_key *key, uint64_t time_ns, uint64_t number)
{
    if (!tp_cutter_add(&survey->repeated, key, time_ns))
        return;
    survey->first_delimiter = TP_MIN(survey->first_delimiter, number);
    survey->delimited_launches = number - survey->first_delimiter;
}

static void weigh_execution(void *state, const struct tp_execution *run)
{
    tp_weighing.execution(((struct tp_survey *)state)->weighing, run);
}

static void end_sample(struct tp_survey *survey)
{
    struct tp_launch_sample *sample = &survey->sample;
    // Launches whose runs are still to come tell nothing of what repeats, but their steps count.
    TP_FREED TP_ARRAY(struct tp_keyed_launch) pending = {0};
    TP_EACH(launch, sample->launches)
        if (launch->key && !launch->runs)
            TP_PUSH(pending, *launch);
    tp_sample_settle(sample);
    if (!survey->repeated.delimiters.opener)
        survey->repeated.delimiters = tp_find_delimiters(sample, &survey->preparations);
    survey->repeated.closed = survey->from_start && !survey->passed_over;
    for (size_t i = 0; i < sample->launches.count; i++)
        cut(survey, sample->launches.items[i].key, sample->launches.items[i].time_ns,
            survey->passed_over + i);
    TP_EACH(launch, pending)
        tp_cutter_add(&survey->repeated, launch->key, launch->time_ns);
    survey->sampling = false;
    survey->consumer.execution = survey->weighing ? weigh_execution : NULL;
    survey->consumer.close_launch = NULL;
    survey->consumer.transfer = NULL;
    survey->consumer.timed_call = NULL;
}

// Returns the launch's position in the sample, plus 1, or 0.
static size_t add_launch(struct tp_survey *survey, const struct tp_launch_key *key, uint64_t time_ns,
                         uint64_t runs)
{
    if (survey->launches++ < survey->passed_over || !key)
        return 0;
    if (!survey->sampling) {
        survey->is_long = true;
        cut(survey, key, time_ns, survey->launches);
        return 0;
    }
    TP_PUSH(survey->sample.launches, (struct tp_keyed_launch){time_ns, key, runs, runs});
    return survey->sample.launches.count;
}

static struct tp_keyed_launch *sampled(const struct tp_survey *survey, const struct tp_launch *launch)
{
    return launch && launch->tag ? &survey->sample.launches.items[launch->tag - 1] : NULL;
}

static void on_launch(void *state, struct tp_launch *launch)
{
    struct tp_survey *survey = state;
    const struct tp_launch_key *key = tp_sample_key(&survey->sample, launch->site);
    if (!key && launch->site && launch->site->python_stack && launch->site->python_stack->facts->autotuning)
        TP_PUSH(survey->unsorted_preparations, launch->time_ns);
    launch->tag = (uint32_t)add_launch(survey, key, launch->time_ns, 0);
}

static void on_execution(void *state, const struct tp_execution *run)
{
    struct tp_keyed_launch *launch = sampled(state, run->launch);
    if (!launch)
        return;
    launch->runs++;
    launch->gpu_ns += run->duration_ns;
    // One graph may span several GPUs.
    struct tp_launch_key *key = ((struct tp_survey *)state)->sample.keys.items[launch->key->index];
    uint64_t device = launch->runs == 1 ? UINT64_C(1) << run->geometry->facts->device % 64 : 0;
    key->devices |= device;
    key->coarse->devices |= device;
}

static void on_close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    struct tp_survey *survey = state;
    if (outcome == TP_LAUNCH_CAPTURED)
        TP_PUSH(survey->unsorted_preparations, launch->time_ns);
    struct tp_keyed_launch *entry = sampled(survey, launch);
    if (entry && !entry->runs && (outcome == TP_LAUNCH_CAPTURED || outcome == TP_LAUNCH_FAILED))
        entry->key = NULL;
}

static void add_wait(struct tp_survey *survey, uint64_t time_ns, uint32_t thread)
{
    struct tp_launch_sample *sample = &survey->sample;
    if (sample->launches.count && sample->waits.count < SAMPLED_LAUNCHES)
        TP_PUSH(sample->waits, (struct tp_sampled_wait){time_ns, thread});
}

static void on_transfer(void *state, const struct tp_transfer *transfer)
{
    if (transfer->kind == TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_HOST)
        add_wait(state, transfer->start_ns, 0);
}

static void on_timed_call(void *state, const struct tp_timed_call *call)
{
    Tpagent__Api api = call->site->facts->api;
    if (api >= TPAGENT__API__API_STREAM_SYNCHRONIZE && api <= TPAGENT__API__API_DEVICE_SYNCHRONIZE)
        add_wait(state, call->start_ns, call->site->facts->thread);
}

static void on_module_event(void *state, struct tp_module *module, const Tpagent__ModuleEvent *event)
{
    (void)module;
    if (!event->unload)
        TP_PUSH(((struct tp_survey *)state)->unsorted_preparations, event->time_ns);
}

static void on_span(void *state, const struct tp_span *span)
{
    struct tp_survey *survey = state;
    if (!span->range->slot)
        span->range->slot =
            tp_any_glob_matches(&survey->glob, 1, span->range->facts->text) ? (void *)survey : span->range;
    if (span->range->slot != survey)
        return;
    if (span->kind == TPAGENT__SPAN_KIND__SPAN_KIND_MARK)
        tp_step_list_cut(&survey->named, span->start_ns);
    else
        tp_step_list_add(&survey->named,
                         (struct tp_step){.start_ns = span->start_ns,
                                          .end_ns = tp_end_ns(span->start_ns, span->duration_ns)});
}

static void mark_optimizer(struct tp_survey *survey, const struct tp_step_mark *mark)
{
    for (size_t i = 0; i < TP_SURVEYED_OPTIMIZERS; i++) {
        if (survey->optimizers[i].list.last_ns && survey->optimizers[i].key != mark->key)
            continue;
        survey->optimizers[i].key = mark->key;
        tp_step_list_cut(&survey->optimizers[i].list, mark->start_ns + mark->duration_ns);
        return;
    }
}

static void on_step_mark(void *state, const struct tp_step_mark *mark)
{
    struct tp_survey *survey = state;
    if (survey->weighing)
        tp_weighing.step_mark(survey->weighing, mark);
    if (mark->kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_OPTIMIZER)
        mark_optimizer(survey, mark);
    else if (mark->kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_REPLAY && survey->marks_only)
        add_launch(survey, tp_sample_graph_key(&survey->sample, mark->key), mark->start_ns, 1);
    else if (!survey->glob)
        tp_note_mark(&survey->marked, mark);
}

static void on_host_sample(void *state, const struct tp_host_sample *sample)
{
    struct tp_survey *survey = state;
    const struct tp_stack *stack = sample->stack;
    if (survey->has_several_callers || stack == survey->last_waiting || !stack->depth ||
        !tp_location_sign(TP_FRAME_BACKWARD_CALL, stack->locations[stack->depth - 1]))
        return;
    survey->last_waiting = stack;
    survey->names = survey->names ? survey->names : tp_names_new();
    const struct tp_call *caller =
        tp_telling_frames(survey->names, tp_describe_stack(survey->names, stack, NULL));
    survey->has_several_callers = survey->backward_caller && survey->backward_caller != caller;
    survey->backward_caller = survey->has_several_callers ? NULL : caller;
}

static void on_damage(void *state)
{
    ((struct tp_survey *)state)->after_damage = true;
}

// Totals say in which frame something was lost. Runs are written up to a frame after their launch.
static void note_losses(struct tp_survey *survey, const Tpagent__Frame *frame)
{
    const Tpagent__Totals *totals = frame->totals;
    uint64_t launches = totals->lost_contexts + totals->lost_step_marks + totals->unwritten_runs;
    uint64_t runs = totals->cupti_dropped + totals->overflow_runs;
    bool knows_before = survey->frame_ns[0] || survey->from_start;
    if (survey->after_damage || (knows_before && launches > survey->lost_launches))
        tp_periods_add(&survey->damaged, survey->frame_ns[1], frame->monotonic_ns);
    if (knows_before && runs > survey->lost_runs)
        tp_periods_add(&survey->lossy, survey->frame_ns[1], frame->monotonic_ns);
    survey->lost_launches = launches;
    survey->lost_runs = runs;
    survey->after_damage = false;
    survey->frame_ns[1] = survey->frame_ns[0];
    survey->frame_ns[0] = frame->monotonic_ns;
}

static void on_frame(void *state, const Tpagent__Frame *frame)
{
    struct tp_survey *survey = state;
    if (survey->weighing)
        tp_weighing.frame(survey->weighing, frame);
    settle_preparations(survey);
    note_losses(survey, frame);
    TP_EACH_OF(change, frame, state_changes) {
        bool between = change->state == TPAGENT__STATE__STATE_BETWEEN_WINDOWS;
        tp_periods_switch(&survey->between_windows, change->time_ns, between);
        tp_periods_switch(&survey->paused, change->time_ns,
                          !between && change->state != TPAGENT__STATE__STATE_RECORDING);
    }
    TP_EACH_OF(change, frame, operator_changes)
        tp_periods_switch(&survey->with_operators, change->time_ns, change->on);
    if (survey->sampling && survey->sample.launches.count >= SAMPLED_LAUNCHES)
        end_sample(survey);
}

void tp_survey_process(struct tp_survey *survey, struct tp_process *process)
{
    survey->marked.memory = &process->memory;
    survey->sampling = true;
    survey->first_delimiter = UINT64_MAX;
    survey->consumer = (struct tp_consumer){.frame = on_frame,
                                            .damage = on_damage,
                                            .module_event = on_module_event,
                                            .span = survey->glob ? on_span : NULL,
                                            .execution = survey->weighing ? weigh_execution : NULL,
                                            .host_sample = on_host_sample,
                                            .step_mark = on_step_mark};
    if (!survey->marks_only) {
        survey->consumer.launch = on_launch;
        survey->consumer.execution = on_execution;
        survey->consumer.close_launch = on_close_launch;
        survey->consumer.transfer = on_transfer;
        survey->consumer.timed_call = on_timed_call;
    }
    const struct tp_segment *segments = process->segments.items;
    survey->from_start = !segments[0].sequence && !segments[0].resume_at;
    for (size_t i = 0; i < process->segments.count; i++) {
        survey->after_damage |= i && segments[i].sequence != segments[i - 1].sequence + 1;
        tp_peek_at_segment(&segments[i], &survey->consumer, survey);
        tp_arena_reset(&survey->sample.segment_memory);
        survey->last_waiting = NULL;
    }
    settle_preparations(survey);
    if (survey->sampling)
        end_sample(survey);
    tp_cutter_finish(&survey->repeated);
    free(survey->unsorted_preparations.items);
}

void tp_survey_release(struct tp_survey *survey)
{
    tp_sample_release(&survey->sample);
    tp_names_free(survey->names);
    free(survey->repeated.list.steps.list.items);
    free(survey->named.steps.list.items);
    tp_marked_steps_release(&survey->marked);
    for (size_t i = 0; i < TP_SURVEYED_OPTIMIZERS; i++)
        free(survey->optimizers[i].list.steps.list.items);
    struct tp_periods *sets[] = {&survey->preparations,    &survey->paused, &survey->damaged,
                                 &survey->between_windows, &survey->lossy,  &survey->with_operators};
    for (size_t i = 0; i < TP_COUNT(sets); i++)
        free(sets[i]->list.items);
}
