// Steps are listed in three ways at once, and step_finder.c chooses afterwards: by named ranges, by each
// optimizer's marks, and by repeated launches. For the last, the first launches are kept as a sample. When
// that is full, its delimiters are found, and it and all later launches are cut into steps at them.
#include "converters/steps/survey.h"

#include "common/glob.h"
#include "converters/knowledge/naming.h"
#include "converters/trace/segment_reader.h"
#include "converters/trace/stacks.h"
#include "converters/trace/weighing.h"
#include "converters/util/median.h"

enum {
    SAMPLED_LAUNCHES = 384 << 10,
};

struct pass {
    struct tp_survey *survey;
    // Loses the callbacks that fill the sample, once it is full.
    struct tp_consumer consumer;
    bool sampling;
    uint64_t first_delimiter;
    // Of the last frame and the one before it.
    uint64_t frame_ns[2];
    uint64_t lost_launches;
    uint64_t lost_runs;
    bool after_damage;
    TP_ARRAY(uint64_t) preparations;
    // The segment's latest stack that waited for a backward pass.
    const struct tp_stack *last_waiting;
};

// A frame lists loads, launches and captures apart, so their times are sorted before they become periods.
static void settle_preparations(struct pass *pass)
{
    TP_SORT(pass->preparations, tp_compare_uint64);
    TP_EACH(time_ns, pass->preparations)
        tp_periods_add(&pass->survey->preparations, *time_ns, *time_ns + 1);
    pass->preparations.count = 0;
}

static void cut(struct pass *pass, const struct tp_launch_key *key, uint64_t time_ns, uint64_t number)
{
    if (!tp_cutter_add(&pass->survey->repeated, key, time_ns))
        return;
    pass->first_delimiter = TP_MIN(pass->first_delimiter, number);
    pass->survey->delimited_launches = number - pass->first_delimiter;
}

static void weigh_execution(void *state, const struct tp_execution *run)
{
    tp_weighing.execution(((struct pass *)state)->survey->weighing, run);
}

static void end_sample(struct pass *pass)
{
    struct tp_survey *survey = pass->survey;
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
        cut(pass, sample->launches.items[i].key, sample->launches.items[i].time_ns, survey->passed_over + i);
    TP_EACH(launch, pending)
        tp_cutter_add(&survey->repeated, launch->key, launch->time_ns);
    pass->sampling = false;
    pass->consumer.execution = survey->weighing ? weigh_execution : NULL;
    pass->consumer.close_launch = NULL;
    pass->consumer.transfer = NULL;
    pass->consumer.timed_call = NULL;
}

// Returns the launch's position in the sample, plus 1, or 0.
static size_t add_launch(struct pass *pass, const struct tp_launch_key *key, uint64_t time_ns, uint64_t runs)
{
    struct tp_survey *survey = pass->survey;
    if (survey->launches++ < survey->passed_over || !key)
        return 0;
    if (!pass->sampling) {
        survey->is_long = true;
        cut(pass, key, time_ns, survey->launches);
        return 0;
    }
    TP_PUSH(survey->sample.launches, (struct tp_keyed_launch){time_ns, key, runs, runs});
    return survey->sample.launches.count;
}

static struct tp_keyed_launch *sampled(const struct pass *pass, const struct tp_launch *launch)
{
    return launch && launch->tag ? &pass->survey->sample.launches.items[launch->tag - 1] : NULL;
}

static void on_launch(void *state, struct tp_launch *launch)
{
    struct pass *pass = state;
    const struct tp_launch_key *key = tp_sample_key(&pass->survey->sample, launch->site);
    if (!key && launch->site && launch->site->python_stack && launch->site->python_stack->facts->autotuning)
        TP_PUSH(pass->preparations, launch->time_ns);
    launch->tag = (uint32_t)add_launch(pass, key, launch->time_ns, 0);
}

static void on_execution(void *state, const struct tp_execution *run)
{
    struct tp_keyed_launch *launch = sampled(state, run->launch);
    if (!launch)
        return;
    launch->runs++;
    launch->gpu_ns += run->duration_ns;
    // One graph may span several GPUs.
    struct tp_launch_key *key = ((struct pass *)state)->survey->sample.keys.items[launch->key->index];
    uint64_t device = launch->runs == 1 ? UINT64_C(1) << run->geometry->facts->device % 64 : 0;
    key->devices |= device;
    key->coarse->devices |= device;
}

static void on_close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    struct pass *pass = state;
    if (outcome == TP_LAUNCH_CAPTURED)
        TP_PUSH(pass->preparations, launch->time_ns);
    struct tp_keyed_launch *entry = sampled(pass, launch);
    if (entry && !entry->runs && (outcome == TP_LAUNCH_CAPTURED || outcome == TP_LAUNCH_FAILED))
        entry->key = NULL;
}

static void add_wait(struct pass *pass, uint64_t time_ns, uint32_t thread)
{
    struct tp_launch_sample *sample = &pass->survey->sample;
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
        TP_PUSH(((struct pass *)state)->preparations, event->time_ns);
}

static void on_span(void *state, const struct tp_span *span)
{
    struct tp_survey *survey = ((struct pass *)state)->survey;
    if (!span->range->slot)
        span->range->slot = tp_any_glob_matches(&survey->glob, 1, span->range->facts->text) ? survey : state;
    if (span->range->slot != survey)
        return;
    if (span->kind == TPAGENT__SPAN_KIND__SPAN_KIND_MARK)
        tp_step_list_cut(&survey->named, span->start_ns);
    else
        tp_step_list_add(&survey->named, span->start_ns, span->start_ns + span->duration_ns);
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
    struct pass *pass = state;
    struct tp_survey *survey = pass->survey;
    if (survey->weighing)
        tp_weighing.step_mark(survey->weighing, mark);
    if (mark->kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_OPTIMIZER)
        mark_optimizer(survey, mark);
    else if (mark->kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_REPLAY && survey->marks_only)
        add_launch(pass, tp_sample_graph_key(&survey->sample, mark->key), mark->start_ns, 1);
    else if (mark->kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_RANGE && !survey->glob)
        tp_step_list_add(&survey->named, mark->start_ns, mark->start_ns + mark->duration_ns);
}

static void on_host_sample(void *state, const struct tp_host_sample *sample)
{
    struct pass *pass = state;
    struct tp_survey *survey = pass->survey;
    const struct tp_stack *stack = sample->stack;
    if (survey->has_several_callers || stack == pass->last_waiting || !stack->depth ||
        !tp_location_sign(TP_FRAME_BACKWARD_CALL, stack->locations[stack->depth - 1]))
        return;
    pass->last_waiting = stack;
    survey->names = survey->names ? survey->names : tp_names_new();
    const struct tp_call *caller = tp_user_path(survey->names, tp_describe_stack(survey->names, stack, NULL));
    survey->has_several_callers = survey->backward_caller && survey->backward_caller != caller;
    survey->backward_caller = survey->has_several_callers ? NULL : caller;
}

static void on_damage(void *state)
{
    ((struct pass *)state)->after_damage = true;
}

// Totals say in which frame something was lost. Runs are written up to a frame after their launch.
static void note_losses(struct pass *pass, const Tpagent__Frame *frame)
{
    const Tpagent__Totals *totals = frame->totals;
    uint64_t launches = totals->lost_contexts + totals->lost_step_marks + totals->unwritten_runs;
    uint64_t runs = totals->cupti_dropped + totals->overflow_runs;
    bool knows_before = pass->frame_ns[0] || pass->survey->from_start;
    if (pass->after_damage || (knows_before && launches > pass->lost_launches))
        tp_periods_add(&pass->survey->damaged, pass->frame_ns[1], frame->monotonic_ns);
    if (knows_before && runs > pass->lost_runs)
        tp_periods_add(&pass->survey->lossy, pass->frame_ns[1], frame->monotonic_ns);
    pass->lost_launches = launches;
    pass->lost_runs = runs;
    pass->after_damage = false;
    pass->frame_ns[1] = pass->frame_ns[0];
    pass->frame_ns[0] = frame->monotonic_ns;
}

static void on_frame(void *state, const Tpagent__Frame *frame)
{
    struct pass *pass = state;
    struct tp_survey *survey = pass->survey;
    if (survey->weighing)
        tp_weighing.frame(survey->weighing, frame);
    settle_preparations(pass);
    note_losses(pass, frame);
    for (size_t i = 0; i < frame->n_state_changes; i++) {
        const Tpagent__StateChange *change = frame->state_changes[i];
        bool between = change->state == TPAGENT__STATE__STATE_BETWEEN_WINDOWS;
        tp_periods_switch(&survey->between_windows, change->time_ns, between);
        tp_periods_switch(&survey->paused, change->time_ns,
                          !between && change->state != TPAGENT__STATE__STATE_RECORDING);
    }
    for (size_t i = 0; i < frame->n_operator_changes; i++)
        tp_periods_switch(&survey->with_operators, frame->operator_changes[i]->time_ns,
                          frame->operator_changes[i]->on);
    if (pass->sampling && survey->sample.launches.count >= SAMPLED_LAUNCHES)
        end_sample(pass);
}

void tp_survey_process(struct tp_survey *survey, const struct tp_process *process)
{
    struct pass pass = {.survey = survey,
                        .consumer = {.frame = on_frame,
                                     .damage = on_damage,
                                     .module_event = on_module_event,
                                     .span = survey->glob ? on_span : NULL,
                                     .execution = survey->weighing ? weigh_execution : NULL,
                                     .host_sample = on_host_sample,
                                     .step_mark = on_step_mark},
                        .sampling = true,
                        .first_delimiter = UINT64_MAX};
    if (!survey->marks_only) {
        pass.consumer.launch = on_launch;
        pass.consumer.execution = on_execution;
        pass.consumer.close_launch = on_close_launch;
        pass.consumer.transfer = on_transfer;
        pass.consumer.timed_call = on_timed_call;
    }
    const struct tp_segment *segments = process->segments.items;
    survey->from_start = !segments[0].sequence && !segments[0].resume_at;
    for (size_t i = 0; i < process->segments.count; i++) {
        pass.after_damage |= i && segments[i].sequence != segments[i - 1].sequence + 1;
        tp_peek_at_segment(&segments[i], &pass.consumer, &pass);
        tp_arena_reset(&survey->sample.segment_memory);
        pass.last_waiting = NULL;
    }
    settle_preparations(&pass);
    if (pass.sampling)
        end_sample(&pass);
    tp_cutter_finish(&survey->repeated);
    free(pass.preparations.items);
}

void tp_survey_release(struct tp_survey *survey)
{
    tp_sample_release(&survey->sample);
    tp_names_free(survey->names);
    free(survey->repeated.list.steps.list.items);
    free(survey->named.steps.list.items);
    for (size_t i = 0; i < TP_SURVEYED_OPTIMIZERS; i++)
        free(survey->optimizers[i].list.steps.list.items);
    struct tp_periods *sets[] = {&survey->preparations,    &survey->paused, &survey->damaged,
                                 &survey->between_windows, &survey->lossy,  &survey->with_operators};
    for (size_t i = 0; i < TP_COUNT(sets); i++)
        free(sets[i]->list.items);
}
