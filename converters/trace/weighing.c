// A process's life is a series of stretches, each a window, a rest between two, or a pause. The windows that
// the schedule opened are samples, and between them they stand for every rest up to the process's end.
//
// Marks count the steps of a rest exactly, so those steps are shared among the samples that hold steps. The
// time in which no steps go on, such as an evaluation or the whole of an unmarked program, is shared among
// the samples that hold none. Each half of a rest goes to the nearest sample that suits it.
#include "converters/trace/join.h"

#include "common/step_count.h"
#include "converters/trace/segment_reader.h"

// The agent ends a start-up once it has been steady for longer than these.
#define STEADY_NS (5 * (uint64_t)TP_NS_PER_SECOND)
enum {
    STEADY_STEPS = 4,
};

struct stretch {
    uint64_t start_ns, end_ns;
    Tpagent__State state;
    // 0 while no run of it has been read.
    uint32_t window;
    Tpagent__WindowCause cause;
    uint64_t steps;
    uint64_t stepless_ns;
    // The ends of its last steps, by their number in it.
    uint64_t step_ends_ns[STEADY_STEPS + 1];
    // Of a sample: how many times the rests hold what it does.
    double repeats;
};

struct tp_life {
    TP_ARRAY(struct stretch) stretches;
    struct tp_step_counter counter;
    uint64_t last_frame_ns;
};

static uint64_t length_of(const struct stretch *stretch)
{
    return stretch->end_ns - stretch->start_ns;
}

// The first that ends after that time, or their count.
static size_t position_of(const struct tp_life *life, uint64_t time_ns)
{
    size_t position;
    TP_FIRST_WHERE(position, life->stretches.count, life->stretches.items[position].end_ns > time_ns);
    return position;
}

static struct stretch *stretch_at(const struct tp_life *life, uint64_t time_ns)
{
    size_t position = position_of(life, time_ns);
    struct stretch *stretch = position < life->stretches.count ? &life->stretches.items[position] : NULL;
    return stretch && stretch->start_ns <= time_ns ? stretch : NULL;
}

static void on_frame(void *state, const Tpagent__Frame *frame)
{
    struct tp_life *life = state;
    TP_EACH_OF(change, frame, state_changes) {
        size_t count = life->stretches.count;
        // Each segment repeats the change that is in force.
        if (count && change->time_ns <= life->stretches.items[count - 1].start_ns)
            continue;
        if (count)
            life->stretches.items[count - 1].end_ns = change->time_ns;
        // What came before the first segment that is left is not this trace's to estimate.
        bool begins_earlier = !count && change->state == TPAGENT__STATE__STATE_BETWEEN_WINDOWS;
        uint64_t start_ns = begins_earlier ? TP_MAX(change->time_ns, frame->monotonic_ns) : change->time_ns;
        TP_PUSH(life->stretches, (struct stretch){start_ns, UINT64_MAX, .state = change->state,
                                                  .cause = change->window_cause});
    }
    life->last_frame_ns = frame->monotonic_ns;
}

static void on_execution(void *state, const struct tp_execution *run)
{
    struct stretch *stretch = run->window && run->launch ? stretch_at(state, run->launch->time_ns) : NULL;
    if (stretch && stretch->state == TPAGENT__STATE__STATE_RECORDING) {
        stretch->window = run->window->facts->number;
        stretch->cause = run->window->facts->cause;
    }
}

// If the steps that were counted have stopped by that time, notes the gap. Time without work holds
// nothing to estimate.
static void note_gap(struct tp_life *life, struct tp_step_count steps, uint64_t until_ns)
{
    if (tp_steps_go_on(steps, until_ns) || steps.has_no_work)
        return;
    uint64_t from_ns = tp_end_ns(steps.last_ns, steps.period_ns);
    for (size_t i = position_of(life, from_ns); i < life->stretches.count; i++) {
        struct stretch *stretch = &life->stretches.items[i];
        if (stretch->start_ns >= until_ns)
            break;
        uint64_t start_ns = TP_MAX(stretch->start_ns, from_ns), end_ns = TP_MIN(stretch->end_ns, until_ns);
        stretch->stepless_ns += end_ns - TP_MIN(end_ns, start_ns);
    }
}

static void on_step_mark(void *state, const struct tp_step_mark *mark)
{
    struct tp_life *life = state;
    struct tp_step_count before = life->counter.steps;
    uint64_t end_ns = tp_end_ns(mark->start_ns, mark->duration_ns);
    if (mark->kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_OMITTED) {
        struct stretch *rest = stretch_at(life, mark->start_ns);
        if (rest)
            rest->steps += mark->omitted_steps;
        life->counter.steps.last_ns = end_ns;
        return;
    }
    if (!tp_step_counter_see(&life->counter, mark->kind, mark->key, end_ns))
        return;
    note_gap(life, before, end_ns);
    struct stretch *stretch = stretch_at(life, end_ns);
    if (stretch)
        stretch->step_ends_ns[stretch->steps++ % TP_COUNT(stretch->step_ends_ns)] = end_ns;
}

const struct tp_consumer tp_weighing = {
    .frame = on_frame, .execution = on_execution, .step_mark = on_step_mark};

static bool is_sample(const struct tp_life *life, const struct stretch *stretch)
{
    // Steps that stop open a window whatever follows, so it is a fair sample of the time without them. In a
    // program without marks, only an idle GPU does.
    bool is_fair = stretch->cause == TPAGENT__WINDOW_CAUSE__WINDOW_CAUSE_SCHEDULE ||
                   (stretch->cause == TPAGENT__WINDOW_CAUSE__WINDOW_CAUSE_SILENCE &&
                    life->counter.steps.count && !stretch->steps);
    // One that the end of the trace cut short holds a part of a step, or has runs still to come.
    return is_fair && stretch->state == TPAGENT__STATE__STATE_RECORDING && length_of(stretch) &&
           stretch != &life->stretches.items[life->stretches.count - 1];
}

// A job whose steps ended before any window held one has only the end of its start-up to go by.
static void sample_the_start_up(struct tp_life *life)
{
    struct stretch *start_up = life->stretches.items;
    TP_EACH(stretch, life->stretches)
        if (is_sample(life, stretch) && (stretch->steps || start_up->steps <= STEADY_STEPS))
            return;
    if (life->stretches.count < 2 || start_up->cause != TPAGENT__WINDOW_CAUSE__WINDOW_CAUSE_START_UP)
        return;
    bool has_steps = start_up->steps > STEADY_STEPS;
    uint64_t start_ns = has_steps ? start_up->step_ends_ns[start_up->steps % TP_COUNT(start_up->step_ends_ns)]
                                  : start_up->end_ns - TP_MIN(length_of(start_up), STEADY_NS);
    start_up->start_ns = start_ns;
    start_up->cause = TPAGENT__WINDOW_CAUSE__WINDOW_CAUSE_SCHEDULE;
    start_up->steps = has_steps ? STEADY_STEPS : 0;
    start_up->stepless_ns = has_steps ? 0 : length_of(start_up);
}

struct samples {
    // First, for TP_FREED.
    TP_ARRAY(struct stretch *) list;
    bool count_steps;
    // The first that comes after the rest that is being shared out.
    size_t next;
};

static void share_out(struct samples *samples, const struct stretch *rest, uint64_t amount)
{
    while (samples->next < samples->list.count && samples->list.items[samples->next] < rest)
        samples->next++;
    for (size_t half = 0; half < 2 && samples->list.count; half++) {
        size_t position = TP_MIN(TP_MAX(samples->next + half, (size_t)1), samples->list.count) - 1;
        struct stretch *sample = samples->list.items[position];
        sample->repeats +=
            (double)amount / 2 / (double)(samples->count_steps ? sample->steps : length_of(sample));
    }
}

static void share_out_rests(struct tp_life *life)
{
    TP_FREED struct samples by_steps = {.count_steps = true}, by_time = {0};
    TP_EACH(stretch, life->stretches)
        if (is_sample(life, stretch) && stretch->steps && !stretch->stepless_ns)
            TP_PUSH(by_steps.list, stretch);
    // One in which steps began or stopped suits neither measure, unless time is the only one.
    TP_EACH(stretch, life->stretches)
        if (is_sample(life, stretch) && (!stretch->steps || !by_steps.list.count))
            TP_PUSH(by_time.list, stretch);
    TP_EACH(rest, life->stretches) {
        if (rest->state != TPAGENT__STATE__STATE_BETWEEN_WINDOWS)
            continue;
        share_out(&by_steps, rest, rest->steps);
        share_out(&by_time, rest, by_steps.list.count ? rest->stepless_ns : length_of(rest));
    }
}

struct tp_life *tp_weighing_begin(const struct tp_process *process)
{
    bool is_due = process->header->every_ns && !process->weights.are_known;
    return is_due ? tp_alloc(1, sizeof(struct tp_life)) : NULL;
}

void tp_weighing_end(struct tp_life *life, struct tp_process *process)
{
    if (life->stretches.count) {
        struct stretch *last = &life->stretches.items[life->stretches.count - 1];
        last->end_ns = TP_MAX(last->start_ns, life->last_frame_ns);
    }
    note_gap(life, life->counter.steps, life->last_frame_ns);
    sample_the_start_up(life);
    share_out_rests(life);
    struct tp_weights weights = {.are_known = true};
    TP_EACH(stretch, life->stretches) {
        weights.rest_ns += stretch->state == TPAGENT__STATE__STATE_BETWEEN_WINDOWS ? length_of(stretch) : 0;
        weights.has_samples |= is_sample(life, stretch);
        uint64_t from_ns = stretch == life->stretches.items ? stretch->start_ns : 0;
        if (stretch->window && stretch->repeats > 0)
            TP_PUSH(weights.list, (struct tp_window_weight){stretch->window, from_ns, 1 + stretch->repeats});
    }
    process->weights = weights;
    free(life->stretches.items);
    free(life);
}

void tp_weigh_windows(struct tp_process *process)
{
    struct tp_life *life = tp_weighing_begin(process);
    if (!life)
        return;
    TP_EACH(segment, process->segments)
        tp_peek_at_segment(segment, &tp_weighing, life);
    tp_weighing_end(life, process);
}
