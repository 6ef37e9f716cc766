#include "agent/control/schedule.h"

#define CAUSE(name) TPAGENT__WINDOW_CAUSE__WINDOW_CAUSE_##name

#define SHORTEST_WINDOW (20 * TP_MILLISECOND)
// Without marks, for a program whose launches recur quickly, and for any.
#define LONGEST_BRIEF_WINDOW (5 * TP_SECOND)
#define LONGEST_WINDOW (60 * TP_SECOND)
#define LONGEST_START_UP (900 * TP_SECOND)
// Someone is waiting for the answer.
#define REQUEST_PATIENCE (500 * TP_MILLISECOND)
#define RETRY_PERIOD (20 * TP_MILLISECOND)
// How often a window that is due looks whether the server has work again.
#define IDLE_PERIOD (50 * TP_MILLISECOND)

enum {
    // The first is slowed by the attach, and the last has operators on.
    LEAST_STEPS = 4,
    MOST_STEPS = 64,
    STEADY_STEPS = 8,
    // A server meets new shapes, and so new kernels, for as long as it runs.
    MOST_START_UP_STEPS = 256,
    // Of the interval, for a window where no step is marked.
    UNMARKED_FRACTION = 400,
    // One turn more than with marks, since such a window begins and ends within one.
    UNMARKED_TURNS = LEAST_STEPS + 1,
    // A pause looks like a long turn. This bounds the cost of the work that follows it, to about 0.1 s.
    MOST_UNMARKED_RUNS = 50000,
    EXTRA_WINDOWS_IN_A_BURST = 3,
    // Each attach leaks 90 kB inside the driver. After so many, the interval doubles with every further few.
    DETACHES_AT_FULL_RATE = 128,
    DETACHES_IN_A_DOUBLING = 32,
    MOST_DOUBLINGS = 20,
};

struct tp_schedule tp_schedule_new(uint64_t every_ns, uint64_t seed, bool records_start_up)
{
    struct tp_schedule schedule = {.every_ns = every_ns, .seed = seed};
    if (records_start_up) {
        schedule.phase = TP_SCHEDULE_OPEN;
        schedule.cause = CAUSE(START_UP);
        schedule.window = (struct tp_budget_window){1, CAUSE(START_UP), 1};
    }
    return schedule;
}

static uint64_t slots_in_interval(uint32_t detaches)
{
    uint64_t excess = detaches - tp_min(detaches, DETACHES_AT_FULL_RATE);
    return UINT64_C(1) << tp_min((excess + DETACHES_IN_A_DOUBLING - 1) / DETACHES_IN_A_DOUBLING,
                                 MOST_DOUBLINGS);
}

// A server that waits for requests will go on stepping, and a window costs it nothing meanwhile. That does
// not hold if something else in its process uses the GPU.
static bool is_marked(const struct tp_schedule_inputs *inputs)
{
    struct tp_step_count steps = inputs->steps;
    return tp_steps_go_on(steps, inputs->now_ns) ||
           (steps.has_no_work && inputs->launch_ns < steps.last_ns + tp_step_patience(steps));
}

// A rank with longer intervals uses a part of the others' slots, so they still meet.
static uint64_t next_due(const struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs)
{
    uint64_t every_ns = schedule->every_ns;
    uint64_t stride = slots_in_interval(inputs->detaches);
    for (uint64_t slot = inputs->wall_ns / every_ns / stride * stride;; slot += stride) {
        uint64_t due_ns = slot * every_ns + tp_mix(schedule->seed, slot) % (every_ns / 2);
        if (due_ns > inputs->wall_ns)
            return due_ns;
    }
}

void tp_schedule_rest(struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs)
{
    schedule->phase = TP_SCHEDULE_RESTING;
    schedule->held_step = schedule->steps = 0;
    schedule->rest_ns = inputs->now_ns;
    schedule->rest_step = inputs->steps.count;
    schedule->due_wall_ns = schedule->every_ns ? next_due(schedule, inputs) : 0;
    tp_shift_skip(&schedule->shift);
}

// Beside the schedule, a cause may have a few windows in a burst, and one an interval in the long run.
static bool spend_extra_window(const struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs,
                               uint64_t *spent_ns)
{
    uint64_t interval_ns = schedule->every_ns * slots_in_interval(inputs->detaches);
    uint64_t until_ns = tp_max(*spent_ns, inputs->now_ns) + interval_ns;
    if (until_ns > inputs->now_ns + EXTRA_WINDOWS_IN_A_BURST * interval_ns)
        return false;
    *spent_ns = until_ns;
    return true;
}

// Batches end at the same time on every rank, so that all see a shift together.
static bool has_shifted(struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs)
{
    uint64_t batch_ns = tp_min(TP_SECOND, schedule->every_ns / 8);
    if (inputs->wall_ns / batch_ns + 1 == schedule->batch_wall_ns / batch_ns)
        return false;
    schedule->batch_wall_ns = (inputs->wall_ns / batch_ns + 1) * batch_ns;
    return tp_shift_observe(&schedule->shift, inputs->steps);
}

// A window that waited for the next batch would hold too many prefills. So it is put off, within its slot,
// until it falls among batches.
static void put_off_while_idle(struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs)
{
    while (inputs->steps.has_no_work && schedule->every_ns && schedule->due_wall_ns <= inputs->wall_ns &&
           schedule->due_wall_ns % schedule->every_ns + IDLE_PERIOD < schedule->every_ns)
        schedule->due_wall_ns += IDLE_PERIOD;
}

static void look_for_cause(struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs)
{
    // The wall clock may have been set back.
    if (!schedule->rest_ns || (schedule->every_ns && schedule->due_wall_ns > next_due(schedule, inputs)))
        tp_schedule_rest(schedule, inputs);
    put_off_while_idle(schedule, inputs);
    if (!schedule->every_ns || inputs->requested_until_ns != schedule->served_until_ns)
        schedule->cause = CAUSE(REQUEST);
    else if (inputs->wall_ns >= schedule->due_wall_ns)
        schedule->cause = CAUSE(SCHEDULE);
    else if (has_shifted(schedule, inputs) &&
             spend_extra_window(schedule, inputs, &schedule->shifts_spent_ns))
        schedule->cause = CAUSE(SHIFT);
    else if (inputs->suspects_stall && spend_extra_window(schedule, inputs, &schedule->silences_spent_ns))
        schedule->cause = CAUSE(SILENCE);
    else
        return;
    schedule->phase = TP_SCHEDULE_PREPARING;
    schedule->deadline_ns = inputs->now_ns;
}

void tp_schedule_prepared(struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs)
{
    uint64_t patience_ns = is_marked(inputs) ? tp_step_patience(inputs->steps) : 0;
    schedule->phase = TP_SCHEDULE_OPENING;
    schedule->held_step = is_marked(inputs) ? inputs->steps.count + 1 : 0;
    schedule->deadline_ns =
        inputs->now_ns +
        (schedule->cause == CAUSE(REQUEST) ? tp_min(patience_ns, REQUEST_PATIENCE) : patience_ns);
}

static uint64_t brief_length(const struct tp_schedule *schedule)
{
    return tp_min(tp_max(schedule->every_ns / UNMARKED_FRACTION, SHORTEST_WINDOW), LONGEST_BRIEF_WINDOW);
}

static uint32_t steps_in_window(const struct tp_schedule_inputs *inputs)
{
    uint64_t brief = tp_min(SHORTEST_WINDOW / tp_max(inputs->steps.period_ns, 1), MOST_STEPS);
    if (inputs->pieces <= 1)
        return tp_max(brief, LEAST_STEPS);
    // It may begin at any piece, and is a fair sample if it holds each equally often.
    return inputs->pieces * tp_max(brief / inputs->pieces, UNMARKED_TURNS);
}

// The weight is a forecast. Readers weigh anew, as they know the window's length and what came after it.
static void open_window(struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs)
{
    schedule->phase = TP_SCHEDULE_OPEN;
    schedule->held_step = 0;
    if (!schedule->every_ns)
        return;
    double rest;
    if (is_marked(inputs)) {
        schedule->steps = steps_in_window(inputs);
        schedule->held_step = schedule->last_step = inputs->steps.count + schedule->steps;
        rest = (double)(inputs->steps.count - schedule->rest_step) / schedule->steps;
    } else {
        schedule->last_step = inputs->steps.count + UNMARKED_TURNS;
        rest = (double)(inputs->now_ns - schedule->rest_ns) /
               (double)tp_max(schedule->length_ns, brief_length(schedule));
    }
    float weight = schedule->cause == CAUSE(SCHEDULE) ? (float)(1 + rest) : 1;
    schedule->window = (struct tp_budget_window){schedule->window.number + 1, schedule->cause, weight};
}

// When the open window may close if no step is marked. A whole number of turns is a fair sample of a loop,
// wherever in a turn it begins.
static uint64_t unmarked_end(const struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs)
{
    const struct tp_recurrence *seen = &inputs->recurrence;
    bool has_own_length = schedule->cause == CAUSE(REQUEST) && inputs->requested_until_ns > seen->start_ns;
    if (schedule->cause == CAUSE(START_UP) || has_own_length)
        return 0;
    // The turn that is under way is at least as long as its silence so far.
    uint64_t turn_ns = tp_max(seen->longest_ns, inputs->now_ns - tp_min(inputs->now_ns, seen->last_ns));
    uint64_t turns_ns = seen->runs < MOST_UNMARKED_RUNS ? UNMARKED_TURNS * turn_ns : 0;
    return seen->start_ns + tp_min(tp_max(turns_ns, brief_length(schedule)), LONGEST_WINDOW);
}

// It is over once the program has run for a while with no new code, or has made many steps.
static bool start_up_is_over(struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs)
{
    if (!schedule->first_launch_ns)
        schedule->first_launch_ns = inputs->launch_ns;
    if (!schedule->first_step_ns && inputs->steps.count)
        schedule->first_step_ns = inputs->steps.last_ns;
    if (inputs->new_code_ns != schedule->seen_code_ns) {
        schedule->seen_code_ns = inputs->new_code_ns;
        schedule->seen_code_step = inputs->steps.count;
    }
    uint64_t steady_ns = inputs->launch_ns - tp_min(inputs->launch_ns, inputs->new_code_ns);
    uint64_t brief_ns = tp_min(TP_SECOND, schedule->every_ns);
    bool is_steady;
    if (is_marked(inputs))
        is_steady =
            (inputs->steps.count >= schedule->seen_code_step + STEADY_STEPS && steady_ns >= brief_ns) ||
            (inputs->steps.count >= MOST_START_UP_STEPS &&
             inputs->steps.last_ns >= schedule->first_step_ns + brief_ns);
    else
        is_steady = !inputs->server_is_starting && steady_ns >= tp_min(10 * TP_SECOND, schedule->every_ns);
    return is_steady || (inputs->launch_ns && inputs->now_ns > schedule->first_launch_ns + LONGEST_START_UP);
}

static bool window_is_over(struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs)
{
    schedule->served_until_ns = inputs->requested_until_ns;
    bool goes_on =
        inputs->now_ns < inputs->requested_until_ns ||
        (schedule->cause == CAUSE(START_UP) && !schedule->held_step && !start_up_is_over(schedule, inputs));
    if (goes_on) {
        schedule->held_step = 0;
        return false;
    }
    if (!is_marked(inputs)) {
        schedule->length_ns = schedule->cause == CAUSE(SCHEDULE)
                                  ? inputs->now_ns - inputs->recurrence.start_ns
                                  : schedule->length_ns;
        return inputs->now_ns >= unmarked_end(schedule, inputs);
    }
    // A thread that was not let go in time has gone on by itself.
    if (schedule->held_step)
        return inputs->holds_step || inputs->steps.count > schedule->held_step;
    schedule->held_step = tp_max(inputs->steps.count + 1, schedule->last_step);
    return false;
}

static uint64_t next_change(const struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs)
{
    uint64_t now_ns = inputs->now_ns;
    switch (schedule->phase) {
    case TP_SCHEDULE_RESTING: {
        uint64_t wall_ns = tp_min(schedule->due_wall_ns, schedule->batch_wall_ns);
        return now_ns + (wall_ns - tp_min(wall_ns, inputs->wall_ns));
    }
    case TP_SCHEDULE_PREPARING:
        return now_ns + tp_min(RETRY_PERIOD + (now_ns - schedule->deadline_ns) / 2, 60 * TP_SECOND);
    case TP_SCHEDULE_OPENING:
        return schedule->deadline_ns;
    case TP_SCHEDULE_OPEN:
        break;
    }
    uint64_t closes_ns = tp_max(unmarked_end(schedule, inputs), inputs->requested_until_ns);
    return closes_ns > now_ns ? closes_ns : UINT64_MAX;
}

bool tp_schedule_is_open(struct tp_schedule *schedule, const struct tp_schedule_inputs *inputs,
                         uint64_t *wake_ns)
{
    if (schedule->phase == TP_SCHEDULE_OPEN && schedule->every_ns && window_is_over(schedule, inputs))
        tp_schedule_rest(schedule, inputs);
    else if (schedule->phase == TP_SCHEDULE_RESTING)
        look_for_cause(schedule, inputs);
    else if (schedule->phase == TP_SCHEDULE_OPENING &&
             (inputs->holds_step || inputs->now_ns >= schedule->deadline_ns))
        open_window(schedule, inputs);
    *wake_ns = tp_min(*wake_ns, next_change(schedule, inputs));
    return schedule->phase == TP_SCHEDULE_OPEN;
}
