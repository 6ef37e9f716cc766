// Steps are listed in three ways at once, and step_finder.c chooses afterwards: by the ranges that --step
// names, by the agent's marks, and from the loop tree. For the last, the first events are kept as a sample.
// When that is full it gives the plan by which it and all later events are cut. If the program then goes on
// to something new, such as its first evaluation, a stretch of that joins the sample, and a second pass cuts
// by a new plan.
#include "converters/steps/survey.h"

#include "common/glob.h"
#include "converters/knowledge/naming.h"
#include "converters/trace/segment_reader.h"
#include "converters/trace/stacks.h"
#include "converters/util/median.h"

enum {
    // These bound the memory. The first stretch holds a start-up and many steps, and a later one a few.
    FIRST_STRETCH = 384 << 10,
    LATER_STRETCH = 64 << 10,
    // A point that the sample lacks is news once it has had this many events. Each stretch multiplies that by
    // as much again, so that even a program that keeps changing has few of them.
    NEWS_FACTOR = 4,
};

static void note_preparation(struct tp_survey *survey, uint64_t time_ns, bool compiles)
{
    TP_PUSH(survey->preparations.unsorted, time_ns);
    if (compiles)
        TP_PUSH(survey->compilations.unsorted, time_ns);
}

static void settle(struct tp_moments *moments)
{
    TP_SORT(moments->unsorted, tp_compare_uint64);
    TP_EACH(time_ns, moments->unsorted)
        tp_periods_add(&moments->periods, *time_ns, *time_ns + 1);
    moments->unsorted.count = 0;
}

static void settle_preparations(struct tp_survey *survey)
{
    settle(&survey->preparations);
    settle(&survey->compilations);
}

static void weigh_execution(void *state, const struct tp_execution *run)
{
    tp_weighing.execution(((struct tp_survey *)state)->weighing, run);
}

static void plan(struct tp_survey *survey, bool is_whole)
{
    const struct tp_process *process = survey->process;
    size_t count = 0;
    TP_EACH(event, survey->sample)
        if (event->point)
            survey->sample.items[count++] = *event;
    survey->last_settled_tag = survey->sample.count;
    survey->tag_offset = survey->sample.count - count;
    survey->sample_room = survey->sample.count = count;
    tp_sort_events(survey->sample.items, count);
    survey->cutter.plan = tp_plan_steps(&survey->points, survey->sample.items, count,
                                        is_whole && process->end && !tp_is_windowed(process->header),
                                        &survey->preparations.periods);
    survey->cutter.from_start = survey->from_start;
    if (survey->cutter.plan.source)
        tp_step_list_kind(&survey->cutter.list, survey->cutter.memory,
                          survey->cutter.plan.kinds[TP_LEADING_KIND].name);
    survey->has_plan = true;
}

static void end_first_stretch(struct tp_survey *survey, bool is_whole)
{
    plan(survey, is_whole);
    TP_EACH(event, survey->sample)
        tp_cutter_add(&survey->cutter, event);
}

// Only a model or a graph can change the plan of a program that trains.
static bool is_news(const struct tp_survey *survey, const struct tp_point *point)
{
    const struct tp_plan *plan = &survey->cutter.plan;
    const struct tp_point *call = point->at[TP_GRAIN_CALL];
    if (point->is_sampled || point->events < survey->news_events)
        return false;
    if (point->deed == TP_DEED_REPLAY)
        return true;
    bool matters = call->in_model || !plan->source || plan->may_serve;
    return matters && !call->is_sampled && tp_launches(point) && !point->in_backward;
}

// Returns a tag by which a launch finds its event in the sample, or 0.
static inline size_t add_event(struct tp_survey *survey, struct tp_event event)
{
    if (!event.point)
        return 0;
    if (survey->has_plan && !event.point->role.is_inward)
        tp_cutter_add(&survey->cutter, &event);
    if (survey->is_second_pass)
        return 0;
    if (!event.point->events++)
        event.point->first_ns = event.time_ns;
    event.point->last_ns = event.time_ns;
    if (survey->has_plan && survey->sample.count >= survey->sample_room && is_news(survey, event.point)) {
        survey->sample_room = survey->sample.count + LATER_STRETCH;
        survey->news_events *= NEWS_FACTOR;
        survey->has_news = true;
    }
    survey->has_news |=
        survey->has_plan && event.point->deed == TP_DEED_MARK && !survey->cutter.plan.by_marks;
    if (survey->has_plan && survey->sample.count >= survey->sample_room)
        return 0;
    event.point->is_sampled = event.point->at[TP_GRAIN_CALL]->is_sampled = true;
    TP_PUSH(survey->sample, event);
    return survey->sample.count + survey->tag_offset;
}

static void on_launch(void *state, struct tp_launch *launch)
{
    struct tp_survey *survey = state;
    struct tp_point *point = tp_site_point(&survey->points, launch->site);
    if (!point && launch->site && launch->site->python_stack && launch->site->python_stack->facts->autotuning)
        note_preparation(survey, launch->time_ns, true);
    if (!point)
        return;
    survey->last_thread = launch->site->facts->thread;
    launch->tag = (uint32_t)add_event(
        survey, (struct tp_event){launch->time_ns, launch->time_ns, point, survey->last_thread});
    if (launch->tag)
        tp_note_launch(&survey->points, point, launch);
}

static struct tp_event *sampled(const struct tp_survey *survey, const struct tp_launch *launch)
{
    bool is_open = launch && launch->tag > survey->last_settled_tag;
    return is_open ? &survey->sample.items[launch->tag - survey->tag_offset - 1] : NULL;
}

static void on_execution(void *state, const struct tp_execution *run)
{
    struct tp_survey *survey = state;
    const struct tp_event *event = sampled(survey, run->launch);
    if (event && event->point)
        tp_note_run(&survey->points, event->point, run);
}

static void on_close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    struct tp_survey *survey = state;
    if (outcome == TP_LAUNCH_CAPTURED)
        note_preparation(survey, launch->time_ns, true);
    struct tp_event *event = sampled(survey, launch);
    if (event && event->point && (outcome == TP_LAUNCH_CAPTURED || outcome == TP_LAUNCH_FAILED)) {
        event->point->events--;
        event->point = NULL;
    }
}

// A server's first sign of work is often the copy of a request.
static void on_transfer(void *state, const struct tp_transfer *transfer)
{
    struct tp_survey *survey = state;
    bool feeds = transfer->kind == TPAGENT__TRANSFER_KIND__TRANSFER_KIND_HOST_TO_DEVICE && transfer->site;
    bool fetches = transfer->kind == TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_HOST && !transfer->site;
    if (transfer->graph || !(feeds || fetches))
        return;
    uint64_t time_ns = transfer->start_ns - transfer->queued_ns;
    struct tp_point *point = tp_bare_point(&survey->points, feeds ? TP_DEED_RUNNING : TP_DEED_FETCH, 0, 0);
    add_event(survey, (struct tp_event){time_ns, time_ns, point,
                                        feeds ? transfer->site->facts->thread : survey->last_thread});
}

static void on_timed_call(void *state, const struct tp_timed_call *call)
{
    struct tp_survey *survey = state;
    struct tp_point *point = tp_site_point(&survey->points, call->site);
    if (point && point->deed == TP_DEED_SYNC)
        add_event(survey, (struct tp_event){call->start_ns, tp_end_ns(call->start_ns, call->duration_ns),
                                            point, call->site->facts->thread});
}

static void on_module_event(void *state, struct tp_module *module, const Tpagent__ModuleEvent *event)
{
    if (!event->unload)
        note_preparation(state, event->time_ns, !module->facts->lazy && !module->facts->library);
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
                                          .end_ns = tp_end_ns(span->start_ns, span->duration_ns),
                                          .thread = span->thread});
}

static void on_loop_mark(void *state, const struct tp_step_mark *mark)
{
    struct tp_survey *survey = state;
    bool optimizes = mark->kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_OPTIMIZER;
    if (!optimizes && (mark->kind != TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_REPLAY || !survey->marks_only))
        return;
    struct tp_point *point =
        tp_bare_point(&survey->points, optimizes ? TP_DEED_MARK : TP_DEED_REPLAY, mark->key, mark->thread);
    uint64_t end_ns = tp_end_ns(mark->start_ns, mark->duration_ns);
    add_event(survey, (struct tp_event){end_ns, end_ns, point, mark->thread});
}

static void count_mark(struct tp_survey *survey, const struct tp_step_mark *mark)
{
    uint64_t end_ns = tp_end_ns(mark->start_ns, mark->duration_ns);
    if (mark->kind != TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_OMITTED) {
        if (mark->ends_slow_step) {
            tp_periods_keep_longest(&survey->omissions.slow_ends);
            tp_periods_add(&survey->omissions.slow_ends, end_ns - 1, end_ns);
        }
        tp_step_counter_see(&survey->counter, mark->kind, mark->key, end_ns);
        return;
    }
    uint32_t slow = TP_MIN(mark->omitted_slow_steps, mark->omitted_steps);
    TP_PUSH(survey->omissions.list,
            (struct tp_omission){
                mark->start_ns, end_ns, {mark->omitted_steps - slow, slow}, survey->counter.steps.count});
    survey->counter.steps.last_ns = end_ns;
}

static void on_step_mark(void *state, const struct tp_step_mark *mark)
{
    struct tp_survey *survey = state;
    // Steps that are found from launches lie within windows, and stand for no others.
    if (survey->marks_only)
        count_mark(survey, mark);
    if (survey->weighing)
        tp_weighing.step_mark(survey->weighing, mark);
    if (!survey->glob)
        tp_note_mark(&survey->marked, mark);
    on_loop_mark(survey, mark);
}

static void on_host_sample(void *state, const struct tp_host_sample *sample)
{
    struct tp_survey *survey = state;
    add_event(survey, (struct tp_event){sample->time_ns, sample->time_ns,
                                        tp_sample_point(&survey->points, sample), sample->thread});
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
    tp_periods_note_rests(&survey->between_windows, &survey->paused, frame);
    TP_EACH_OF(change, frame, operator_changes)
        tp_periods_switch(&survey->with_operators, change->time_ns, change->on);
    if (!survey->has_plan && survey->sample.count >= FIRST_STRETCH)
        end_first_stretch(survey, false);
    // Joining runs with launches is most of a pass's cost.
    bool joins = !survey->has_plan || survey->sample.count < survey->sample_room;
    if (!survey->marks_only) {
        survey->consumer.execution = joins ? on_execution : NULL;
        survey->consumer.close_launch = joins ? on_close_launch : NULL;
    }
}

static void read_segments(struct tp_survey *survey)
{
    const struct tp_segment *segments = survey->process->segments.items;
    for (size_t i = 0; i < survey->process->segments.count; i++) {
        survey->after_damage |= i && segments[i].sequence != segments[i - 1].sequence + 1;
        tp_peek_at_segment(&segments[i], &survey->consumer, survey);
        tp_arena_reset(&survey->points.segment_memory);
        survey->last_waiting = NULL;
    }
    settle_preparations(survey);
}

static void cut_again(struct tp_survey *survey)
{
    tp_step_list_release(&survey->cutter.list);
    survey->cutter =
        (struct tp_cutter){.memory = survey->cutter.memory, .list.omissions = &survey->omissions};
    plan(survey, false);
    survey->is_second_pass = true;
    survey->consumer = (struct tp_consumer){.launch = survey->consumer.launch,
                                            .transfer = survey->consumer.transfer,
                                            .timed_call = survey->consumer.timed_call,
                                            .host_sample = on_host_sample,
                                            .step_mark = on_loop_mark};
    read_segments(survey);
    tp_cutter_finish(&survey->cutter);
}

void tp_survey_process(struct tp_survey *survey, struct tp_process *process)
{
    survey->process = process;
    survey->news_events = NEWS_FACTOR;
    survey->marked.memory = survey->cutter.memory = &process->memory;
    survey->cutter.list.omissions = survey->marked.named.omissions = survey->marked.blocks.omissions =
        survey->marked.batches.omissions = &survey->omissions;
    // Ranges that the agent did not mark are known only within windows too.
    static const struct tp_omissions none;
    survey->named.omissions = &none;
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
    survey->from_start = !process->segments.items[0].sequence && !process->segments.items[0].resume_at;
    read_segments(survey);
    if (!survey->has_plan)
        end_first_stretch(survey, true);
    tp_cutter_finish(&survey->cutter);
    if (survey->has_news && !survey->named.count && !tp_has_marks(&survey->marked))
        cut_again(survey);
}

void tp_survey_release(struct tp_survey *survey)
{
    tp_points_release(&survey->points);
    free(survey->sample.items);
    free(survey->preparations.unsorted.items);
    free(survey->compilations.unsorted.items);
    free(survey->omissions.list.items);
    tp_names_free(survey->names);
    tp_step_list_release(&survey->cutter.list);
    tp_step_list_release(&survey->named);
    tp_marked_steps_release(&survey->marked);
    struct tp_periods *sets[] = {&survey->preparations.periods,
                                 &survey->compilations.periods,
                                 &survey->paused,
                                 &survey->damaged,
                                 &survey->between_windows,
                                 &survey->lossy,
                                 &survey->with_operators,
                                 &survey->omissions.slow_ends};
    for (size_t i = 0; i < TP_COUNT(sets); i++)
        free(sets[i]->list.items);
}
