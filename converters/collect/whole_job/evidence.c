#include "converters/collect/whole_job/evidence.h"

#include "converters/knowledge/activities.h"
#include "converters/knowledge/naming.h"
#include "converters/profile/gpu_state.h"

// Shorter calls are left to the samples. Shorter runs and pauses explain no slow step.
#define LEAST_CALL_NS ((uint64_t)TP_NS_PER_MS)
#define LEAST_PAUSE_NS (10 * (uint64_t)TP_NS_PER_MS)
// Captured launches that are further apart belong to different captures.
#define CAPTURE_REACH_NS (50 * (uint64_t)TP_NS_PER_MS)

enum {
    // A sample stands for at most this many periods. Beyond that the sampler itself was held up.
    SAMPLE_REACH = 4,
    MOST_SIGHTINGS = 256 << 10,
    MOST_NOTES = 64 << 10,
    NO_STRETCH = INT32_MAX,
};

struct moment {
    uint32_t stretch;
    // That of the step, or of the nearest.
    uint32_t thread;
};

void tp_evidence_init(struct tp_evidence *evidence, const struct tp_process *process)
{
    const struct tp_steps *steps = &process->steps;
    *evidence =
        (struct tp_evidence){.process = process,
                             .piece.end_ns = UINT64_MAX,
                             .turns = {steps, tp_alloc(steps->list.count, sizeof(struct tp_turn))},
                             .suspects = tp_suspect_turns(steps),
                             .steady_ns = TP_MAX(steps->steady_from_ns, process->totals->first_run_ns),
                             .pace.header = process->header};
    evidence->steady_ns = evidence->steady_ns ? evidence->steady_ns : process->last_frame_ns;
    tp_cause_index_init(&evidence->doings.causes);
}

void tp_evidence_narrow(struct tp_evidence *evidence, struct tp_piece piece)
{
    evidence->piece = piece;
    evidence->steady_ns = piece.is_under_way ? 0 : evidence->steady_ns;
}

static bool ends_in_piece(const struct tp_evidence *evidence, uint64_t end_ns)
{
    return end_ns > evidence->piece.start_ns && end_ns <= evidence->piece.end_ns;
}

// Their count if none has that position.
static size_t index_of(const tp_lengths *lengths, uint32_t position)
{
    size_t at;
    TP_FIRST_WHERE(at, lengths->count, lengths->items[at].position >= position);
    return at < lengths->count && lengths->items[at].position == position ? at : lengths->count;
}

static uint32_t suspect_stretch(const struct tp_evidence *evidence, uint32_t position)
{
    size_t at = index_of(&evidence->suspects, position);
    return at < evidence->suspects.count ? TP_STRETCH_SUSPECT + (uint32_t)at : NO_STRETCH;
}

static struct moment moment_at(struct tp_evidence *evidence, uint64_t time_ns)
{
    const struct tp_steps *steps = &evidence->process->steps;
    if (!steps->list.count)
        return (struct moment){time_ns < evidence->steady_ns ? TP_STRETCH_START_UP : TP_STRETCH_TAIL, 0};
    bool is_gap = !tp_step_at(steps, time_ns, &evidence->sample_hint);
    size_t at = evidence->sample_hint;
    if (at == steps->list.count)
        return (struct moment){TP_STRETCH_TAIL, steps->list.items[at - 1].thread};
    const struct tp_step *step = &steps->list.items[at];
    enum tp_part part = tp_part_of_step(steps, step);
    struct moment moment = {suspect_stretch(evidence, tp_turn_position(at, is_gap)), step->thread};
    if (is_gap && tp_periods_meeting(&steps->no_work, time_ns, time_ns + 1))
        moment.stretch = NO_STRETCH;
    else if (part == TP_PART_START_UP || (is_gap && !at))
        moment.stretch = is_gap ? TP_STRETCH_START_UP : TP_STRETCH_WARM_UP;
    else if (moment.stretch == NO_STRETCH && is_gap)
        moment.stretch = tp_follows_directly(steps, at) ? TP_STRETCH_BETWEEN : NO_STRETCH;
    else if (moment.stretch == NO_STRETCH)
        moment.stretch = part == TP_PART_STEPS ? TP_STRETCH_STEPS : TP_STRETCH_BESIDE;
    return moment;
}

static bool starts_up(struct moment moment)
{
    return moment.stretch <= TP_STRETCH_WARM_UP;
}

// ns is negative to take time away.
static void add(struct tp_evidence *evidence, uint32_t stretch, struct tp_key key, uint64_t end_ns, double ns)
{
    bool shows_habits =
        stretch >= TP_STRETCH_STEPS && stretch != TP_STRETCH_TAIL && key.part != TP_PART_CHECKPOINT;
    if (!shows_habits && !ends_in_piece(evidence, end_ns))
        return;
    uint32_t both[] = {stretch, tp_cause_number(&evidence->doings.causes, key)};
    if (evidence->sightings.count >= MOST_SIGHTINGS && !tp_map_get(&evidence->positions, both, sizeof both))
        return;
    size_t *position = tp_map_value(&evidence->positions, both, sizeof both, sizeof *position);
    if (!*position) {
        TP_PUSH(evidence->sightings, (struct tp_sighting){both[0], both[1], .first_ns = UINT64_MAX});
        *position = evidence->sightings.count;
    }
    struct tp_sighting *sighting = &evidence->sightings.items[*position - 1];
    sighting->ns += ns;
    sighting->first_ns = TP_MIN(sighting->first_ns, end_ns - TP_MIN(end_ns, tp_whole(fabs(ns))));
    sighting->last_ns = TP_MAX(sighting->last_ns, end_ns);
}

static bool was_sampled_since(const struct tp_evidence *evidence, uint32_t thread, uint64_t time_ns)
{
    const uint64_t *last_ns = tp_map_get(&evidence->sampled_threads, &thread, sizeof thread);
    return last_ns && *last_ns >= time_ns;
}

// The stepping thread's doings count. If it has no Python, as one of XLA's, the main thread's do, or else
// any.
static bool counts(const struct tp_evidence *evidence, struct moment moment, uint32_t thread,
                   uint64_t since_ns)
{
    uint32_t main = evidence->process->header->pid;
    return thread == moment.thread || (!was_sampled_since(evidence, moment.thread, since_ns) &&
                                       (thread == main || !was_sampled_since(evidence, main, since_ns)));
}

static void add_sample(struct tp_evidence *evidence, const struct tp_host_sample *sample, uint64_t reach_ns,
                       bool in_flight)
{
    if (evidence->sampled_threads.entries.count >= MOST_NOTES)
        tp_map_release(&evidence->sampled_threads);
    uint64_t time_ns = sample->time_ns, *last_ns = &evidence->sampled_ns[in_flight];
    struct moment moment = moment_at(evidence, time_ns);
    // In flight, one thread's sample may span many of another's.
    bool is_counted =
        counts(evidence, moment, sample->thread, in_flight ? 0 : time_ns - TP_MIN(time_ns, 2 * reach_ns));
    *(uint64_t *)tp_map_value(&evidence->sampled_threads, &sample->thread, sizeof sample->thread,
                              sizeof time_ns) = time_ns;
    if (!is_counted || time_ns <= *last_ns)
        return;
    uint64_t from_ns =
        TP_MAX(TP_MAX(*last_ns, evidence->process->header->start_ns), time_ns - TP_MIN(time_ns, reach_ns));
    *last_ns = time_ns;
    evidence->last_sample_ns = TP_MAX(evidence->last_sample_ns, time_ns);
    bool has_no_work = tp_periods_meeting(&evidence->process->steps.no_work, time_ns, time_ns + 1);
    if (has_no_work && tp_doing_at_sample(&evidence->doings, sample, false).part == TP_PART_NO_WORK)
        evidence->waited_ns = TP_MAX(evidence->waited_ns, time_ns);
    if (moment.stretch == NO_STRETCH || from_ns >= time_ns)
        return;
    // The other kind of sample stands for the rest.
    uint64_t unseen_ns = tp_periods_time(&evidence->unseen, from_ns, time_ns);
    struct tp_key key =
        (in_flight ? tp_doing_in_flight : tp_doing_at_sample)(&evidence->doings, sample, starts_up(moment));
    add(evidence, moment.stretch, key, time_ns,
        (double)(in_flight ? unseen_ns : time_ns - from_ns - unseen_ns));
}

static void on_host_sample(void *state, const struct tp_host_sample *sample)
{
    struct tp_evidence *evidence = state;
    add_sample(evidence, sample,
               SAMPLE_REACH * tp_pace_sample(&evidence->pace, &evidence->unseen, sample->time_ns), false);
}

static void on_flight_sample(void *state, const struct tp_flight_sample *sample)
{
    add_sample(state,
               &(struct tp_host_sample){.time_ns = sample->time_ns,
                                        .thread = sample->thread,
                                        .stack = sample->stack,
                                        .state = sample->state,
                                        .holder_stack = sample->holder_stack,
                                        .holder_name = sample->holder_name},
               sample->period_us * UINT64_C(1000), true);
}

static void add_call(struct tp_evidence *evidence, struct tp_host_call call, uint32_t thread,
                     struct tp_stack *python)
{
    struct moment moment = moment_at(evidence, call.start_ns + (call.end_ns - call.start_ns) / 2);
    bool has_python = python && python->depth;
    // A thread without Python works on behalf of a sampled one, whose samples have that time.
    if (moment.stretch == NO_STRETCH || !counts(evidence, moment, thread, 0) ||
        (!has_python && evidence->sampled_threads.entries.count))
        return;
    double ns = (double)(call.end_ns - call.start_ns);
    add(evidence, moment.stretch, tp_doing_in_call(&evidence->doings, call.cause, python, starts_up(moment)),
        call.end_ns, ns);
    const struct tp_host_sample within = {
        .time_ns = call.end_ns, .stack = python, .state = TPAGENT__THREAD_STATE__THREAD_STATE_OUTSIDE_GIL};
    if (has_python && evidence->process->header->sample_period_ns)
        add(evidence, moment.stretch, tp_doing_at_sample(&evidence->doings, &within, starts_up(moment)),
            call.end_ns, -ns);
}

static void on_timed_call(void *state, const struct tp_timed_call *call)
{
    struct tp_evidence *evidence = state;
    tp_doings_note_call(&evidence->doings, call);
    if (call->duration_ns >= LEAST_CALL_NS)
        add_call(evidence, tp_describe_call(&evidence->doings.causes, call), call->site->facts->thread,
                 call->site->python_stack);
}

static void on_module_event(void *state, struct tp_module *module, const Tpagent__ModuleEvent *event)
{
    struct tp_evidence *evidence = state;
    if (event->duration_ns >= LEAST_CALL_NS)
        add_call(evidence, tp_describe_load(&evidence->doings.causes, module, event), event->thread,
                 module->python_stack);
}

static const struct tp_call *path_of(struct tp_evidence *evidence, const struct tp_site *site)
{
    return site ? tp_cause_index_stack(&evidence->doings.causes, site->python_stack, site->native_stack).path
                : NULL;
}

// Where nothing else is seen of a pause, the launch that ends it says where it was.
static void on_launch(void *state, struct tp_launch *launch)
{
    struct tp_evidence *evidence = state;
    uint64_t last_ns = evidence->launched_ns;
    evidence->launched_ns = TP_MAX(last_ns, launch->time_ns);
    uint64_t pause_ns = evidence->launched_ns - last_ns;
    if (pause_ns < LEAST_PAUSE_NS || !last_ns ||
        tp_periods_meeting(&evidence->unseen, last_ns, launch->time_ns))
        return;
    struct moment moment = moment_at(evidence, last_ns + pause_ns / 2);
    if (moment.stretch >= TP_STRETCH_SUSPECT && moment.stretch != NO_STRETCH)
        add(evidence, moment.stretch,
            (struct tp_key){
                .cause = TP_CAUSE_HOST_CODE, .stack = path_of(evidence, launch->site), .inferred = true},
            launch->time_ns, (double)pause_ns);
}

static void on_close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    struct tp_evidence *evidence = state;
    if (outcome != TP_LAUNCH_CAPTURED)
        return;
    uint64_t last_ns = evidence->captured_ns;
    evidence->captured_ns = launch->time_ns;
    if (launch->time_ns - last_ns >= CAPTURE_REACH_NS)
        return;
    tp_periods_keep_longest(&evidence->doings.captures);
    tp_periods_add(&evidence->doings.captures, last_ns, launch->time_ns);
    struct moment moment = moment_at(evidence, launch->time_ns);
    if (starts_up(moment) && !evidence->process->header->sample_period_ns)
        add(evidence, moment.stretch,
            (struct tp_key){.cause = TP_CAUSE_HOST_CODE,
                            .activity = TP_CAPTURING,
                            .stack = path_of(evidence, launch->site)},
            launch->time_ns, (double)(launch->time_ns - last_ns));
}

static void on_execution(void *state, const struct tp_execution *run)
{
    struct tp_evidence *evidence = state;
    uint64_t end_ns = tp_end_ns(run->start_ns, run->duration_ns);
    evidence->worked_ns = TP_MAX(evidence->worked_ns, end_ns);
    bool is_in_step = tp_step_at(evidence->turns.steps, tp_launched_ns(run), &evidence->run_hint);
    if (!run->timed || evidence->run_hint == evidence->turns.steps->list.count)
        return;
    struct tp_turn *turn = &evidence->turns.items[evidence->run_hint];
    uint64_t *until_ns = is_in_step ? &turn->done_ns : &turn->began_ns;
    *until_ns = TP_MAX(*until_ns, TP_MIN(end_ns, evidence->process->last_frame_ns));
    if (!is_in_step)
        return;
    turn->kernel_ns += (float)run->duration_ns;
    if (run->duration_ns < LEAST_PAUSE_NS || run->duration_ns / TP_NS_PER_MS <= turn->longest_ms)
        return;

    bool communicates = tp_is_communication_kernel(run->geometry->name);
    uint32_t cause =
        tp_cause_number(&evidence->doings.causes,
                        (struct tp_key){.cause = communicates ? TP_CAUSE_COMMUNICATION : TP_CAUSE_COMPUTE,
                                        .stack = path_of(evidence, run->site)});
    if (cause > UINT16_MAX)
        return;
    turn->longest_ms = (uint16_t)TP_MIN(run->duration_ns / TP_NS_PER_MS, UINT16_MAX);
    turn->longest_cause = (uint16_t)cause;
}

// The power cap holds any busy GPU back, so it is no news.
static const char *trouble_in(const Tpagent__GpuSample *sample)
{
    for (size_t bit = TP_POWER_CAP_BIT + 1; sample->clock_reasons > 0 && bit < TP_CLOCK_REASONS; bit++)
        if (sample->clock_reasons >> bit & 1 && tp_clock_reason_names[bit])
            return tp_clock_reason_names[bit];
    return sample->other_processes > 0 ? "another process" : NULL;
}

static void note_gpu(struct tp_evidence *evidence, const Tpagent__GpuSample *sample)
{
    struct tp_gpu_trouble *last =
        &evidence->last_gpu_samples[TP_MIN(sample->device, TP_MAX_SUMMARY_DEVICES - 1)];
    struct tp_gpu_trouble trouble = {sample->time_ns, trouble_in(sample)};
    if (last->time_ns && trouble.text && trouble.text != last->text &&
        evidence->gpu_troubles.count < MOST_NOTES)
        TP_PUSH(evidence->gpu_troubles, trouble);
    *last = trouble;
}

static void on_frame(void *state, const Tpagent__Frame *frame)
{
    struct tp_evidence *evidence = state;
    tp_periods_note_rests(&evidence->between_windows, &evidence->paused, frame);
    tp_periods_note_unseen(&evidence->unseen, frame);
    TP_EACH_OF(shortage, frame, cpu_shortages)
        if (evidence->shortages.count < MOST_NOTES)
            TP_PUSH(evidence->shortages, *shortage);
    TP_EACH_OF(sample, frame, gpu_samples)
        note_gpu(evidence, sample);
    TP_EACH_OF(stall, frame, stalls)
        evidence->hung_ns = stall->since_ns;
}

static void end_segment(void *state, struct tp_segment *segment)
{
    (void)segment;
    tp_doings_end_segment(&((struct tp_evidence *)state)->doings);
}

const struct tp_consumer tp_evidence_consumer = {.frame = on_frame,
                                                 .module_event = on_module_event,
                                                 .launch = on_launch,
                                                 .execution = on_execution,
                                                 .close_launch = on_close_launch,
                                                 .timed_call = on_timed_call,
                                                 .host_sample = on_host_sample,
                                                 .flight_sample = on_flight_sample,
                                                 .end_segment = end_segment};

static void keep_slow_turns_of_piece(struct tp_evidence *evidence)
{
    size_t kept = 0;
    TP_EACH(turn, evidence->slow) {
        const struct tp_step *step = &evidence->process->steps.list.items[turn->position / 2];
        if (ends_in_piece(evidence, tp_is_gap(turn->position) ? step->start_ns : step->end_ns))
            evidence->slow.items[kept++] = *turn;
    }
    evidence->slow.count = kept;
}

void tp_evidence_settle(struct tp_evidence *evidence)
{
    tp_turns_settle(&evidence->turns);
    evidence->slow = tp_slow_turns(&evidence->turns);
    size_t kept = 0;
    TP_EACH(sighting, evidence->sightings) {
        bool is_suspect = sighting->stretch >= TP_STRETCH_SUSPECT;
        uint32_t position =
            is_suspect ? evidence->suspects.items[sighting->stretch - TP_STRETCH_SUSPECT].position : 0;
        bool is_cleared = is_suspect && index_of(&evidence->slow, position) == evidence->slow.count;
        if (is_cleared)
            sighting->stretch = tp_is_gap(position) ? TP_STRETCH_BETWEEN : TP_STRETCH_STEPS;
        if (sighting->ns > 0 && !(is_cleared && tp_key_of(evidence, sighting)->inferred))
            evidence->sightings.items[kept++] = *sighting;
    }
    evidence->sightings.count = kept;
    keep_slow_turns_of_piece(evidence);
    TP_SORT_BY(sighting, evidence->sightings, -sighting->ns);
    TP_SORT_BY(sighting, evidence->sightings, sighting->stretch);
    TP_SORT_BY(shortage, evidence->shortages, shortage->end_ns);
    TP_SORT_BY(trouble, evidence->gpu_troubles, trouble->time_ns);
}

struct tp_sightings tp_sightings_in(const struct tp_evidence *evidence, uint32_t stretch)
{
    size_t first, end;
    TP_FIRST_WHERE(first, evidence->sightings.count, evidence->sightings.items[first].stretch >= stretch);
    TP_FIRST_WHERE(end, evidence->sightings.count, evidence->sightings.items[end].stretch > stretch);
    return (struct tp_sightings){first < end ? evidence->sightings.items + first : NULL, end - first};
}

struct tp_sightings tp_sightings_of_turn(const struct tp_evidence *evidence, uint32_t position)
{
    return tp_sightings_in(evidence, suspect_stretch(evidence, position));
}

void tp_evidence_release(struct tp_evidence *evidence)
{
    tp_doings_release(&evidence->doings);
    tp_map_release(&evidence->positions);
    tp_map_release(&evidence->sampled_threads);
    void *arrays[] = {evidence->turns.items,       evidence->suspects.items,
                      evidence->slow.items,        evidence->sightings.items,
                      evidence->shortages.items,   evidence->gpu_troubles.items,
                      evidence->paused.list.items, evidence->between_windows.list.items,
                      evidence->unseen.list.items};
    for (size_t i = 0; i < TP_COUNT(arrays); i++)
        free(arrays[i]);
}
