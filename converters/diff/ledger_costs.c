#include "converters/diff/ledger_costs.h"

#include "converters/diff/line_key.h"
#include "converters/summary/naming.h"

double tp_calls_per_step(const struct tp_step_profile *profile, Tpagent__Cause cause)
{
    double events = 0;
    for (size_t i = 0; i < profile->calls.rows.count; i++)
        events += profile->calls.rows.items[i].blame.cause == cause ? profile->calls.rows.items[i].events : 0;
    return events;
}

static struct tp_line_key line_of(const struct tp_call *stack)
{
    return stack ? tp_line_key_of(tp_user_call(stack)) : (struct tp_line_key){0};
}

// The lines of the timed waits, and of those that were inferred.
static struct tp_map waiting_lines(const struct tp_step_profile *profile)
{
    struct tp_map lines = {0};
    const struct tp_charges *lists[] = {&profile->calls, &profile->charges};
    for (size_t list = 0; list < TP_COUNT(lists); list++) {
        for (size_t i = 0; i < lists[list]->rows.count; i++) {
            const struct tp_blame *blame = &lists[list]->rows.items[i].blame;
            struct tp_line_key line = line_of(blame->stack);
            if (blame->cause == TPAGENT__CAUSE__CAUSE_WAIT)
                tp_map_put(&lines, &line, sizeof line)->value = (void *)blame;
        }
    }
    return lines;
}

// The GPU idles after a wait for as long as the host's next code takes, so both share the blame. Between two
// runs it goes to the one that is new: to the wait if the other run lacks it, and otherwise to the code.
static struct tp_blame blame_between_runs(struct tp_blame blame, const struct tp_map *other_waits,
                                          bool waits_more)
{
    bool is_wait = blame.cause == TPAGENT__CAUSE__CAUSE_WAIT;
    bool is_sampled_code = blame.cause == TPAGENT__CAUSE__CAUSE_HOST_CODE && !blame.inferred;
    if (!blame.other || (!is_wait && !is_sampled_code))
        return blame;
    struct tp_line_key line = line_of(is_wait ? blame.stack : blame.other);
    // Inferred waits have no count to compare.
    bool is_new = (waits_more || blame.inferred) && !tp_map_get(other_waits, &line, sizeof line);
    if (is_wait == is_new)
        return blame;
    // Inferred host code lies between two launches, and only an inferred wait's stack is a launch.
    return (struct tp_blame){.cause = is_new ? TPAGENT__CAUSE__CAUSE_WAIT : TPAGENT__CAUSE__CAUSE_HOST_CODE,
                             .inferred = blame.other_is_launch,
                             .stack = blame.other,
                             .other = blame.other_is_launch && !blame.inferred ? NULL : blame.stack};
}

// Whoever waits for the GIL could be anywhere. The thread that holds it is the one to change.
static const struct tp_call *guilty_stack(const struct tp_blame *blame)
{
    return blame->cause == TPAGENT__CAUSE__CAUSE_GIL && blame->other ? blame->other : blame->stack;
}

struct tp_costs tp_ledger_costs(const struct tp_step_profile *const profiles[TP_SIDES],
                                const double scales[TP_SIDES])
{
    struct tp_costs costs = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        struct tp_map other_waits = waiting_lines(profiles[!side]);
        bool waits_more =
            tp_calls_per_step(profiles[side], TPAGENT__CAUSE__CAUSE_WAIT) * scales[side] >
            1.05 * tp_calls_per_step(profiles[!side], TPAGENT__CAUSE__CAUSE_WAIT) * scales[!side];
        for (size_t i = 0; i < profiles[side]->charges.rows.count; i++) {
            const struct tp_charge *charge = &profiles[side]->charges.rows.items[i];
            struct tp_blame blame = blame_between_runs(charge->blame, &other_waits, waits_more);
            TP_PUSH(costs.rows, (struct tp_cost){.key = {.stack = guilty_stack(&blame)},
                                                 .blame = blame,
                                                 .recurrence = charge->steps,
                                                 .figures = {.runs = charge->events * scales[side],
                                                             .total_ns = charge->ns * scales[side],
                                                             .bytes = charge->bytes * scales[side]},
                                                 .track = SIZE_MAX,
                                                 .side = side});
        }
        tp_map_free(&other_waits, NULL);
    }
    return costs;
}

struct tp_cost_key tp_cause_key(const struct tp_cost *cost)
{
    bool is_copy = cost->blame.cause == TPAGENT__CAUSE__CAUSE_COPY;
    return (struct tp_cost_key){
        {1 + (uintptr_t)cost->blame.cause, is_copy ? (uintptr_t)cost->blame.detail : 0}};
}

struct tp_cost_key tp_cause_and_function_key(const struct tp_cost *cost)
{
    struct tp_cost_key key = tp_cause_key(cost);
    key.parts[2] = (uintptr_t)line_of(cost->blame.stack).function;
    return key;
}
