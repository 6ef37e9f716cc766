#include "converters/compare/ledger_costs.h"

#include "converters/compare/line_key.h"
#include "converters/knowledge/naming.h"

#include <math.h>

// Factors, for the waits of a step and for those of one line.
#define MORE_WAITS 1.05
#define MANY_MORE_WAITS 1.5

double tp_calls_per_step(const struct tp_step_profile *profile, enum tp_cause cause)
{
    double events = 0;
    for (size_t i = 0; i < profile->calls.rows.count; i++) {
        const struct tp_row *call = &profile->calls.rows.items[i];
        events +=
            call->key.cause == cause && !tp_is_asynchronous_call(call->key.detail) ? call->sum.count : 0;
    }
    return events;
}

static struct tp_line_key line_of(const struct tp_call *stack)
{
    return stack ? tp_line_key_of(tp_user_call(stack)) : (struct tp_line_key){0};
}

static void add_waits(struct tp_map *lines, const struct tp_table *charges, bool only_inferred, double scale)
{
    for (size_t i = 0; i < charges->rows.count; i++) {
        const struct tp_row *row = &charges->rows.items[i];
        if (row->key.cause != TP_CAUSE_WAIT || (only_inferred && !row->key.inferred))
            continue;
        struct tp_line_key line = line_of(row->key.stack);
        struct tp_map_entry *entry = tp_map_put(lines, &line, sizeof line);
        double *count = entry->value = entry->value ? entry->value : tp_alloc(1, sizeof *count);
        *count += row->sum.count * scale;
    }
}

// How often a step waits at each line. An inferred wait was no call, so the gaps after it are counted.
static struct tp_map count_waits(const struct tp_step_profile *profile, double scale)
{
    struct tp_map lines = {0};
    add_waits(&lines, &profile->calls, false, scale);
    add_waits(&lines, &profile->costs, true, scale);
    return lines;
}

struct waits {
    // Of count_waits.
    struct tp_map lines;
    double calls;
};

// An edit makes a line look new, so a timed wait is new only if the step has more of them.
static bool is_new_wait(const struct waits *own, const struct waits *other, const struct tp_call *stack,
                        bool inferred)
{
    struct tp_line_key line = line_of(stack);
    const double *here = tp_map_get(&own->lines, &line, sizeof line);
    const double *there = tp_map_get(&other->lines, &line, sizeof line);
    if (!there)
        return inferred || own->calls > MORE_WAITS * other->calls;
    return here && fmax(*here, *there) > MANY_MORE_WAITS * fmin(*here, *there);
}

// The GPU idles after a wait for as long as the host's next code takes, so both share the blame. Between two
// runs it goes to the one that is new: to the wait if the other run lacks it or makes it far more or less
// often, and otherwise to the code.
static struct tp_key blame_between_runs(struct tp_key blame, const struct waits *own,
                                        const struct waits *other)
{
    bool is_wait = blame.cause == TP_CAUSE_WAIT;
    bool is_sampled_code = blame.cause == TP_CAUSE_HOST_CODE && !blame.inferred;
    if (!blame.other || (!is_wait && !is_sampled_code))
        return blame;
    bool is_new = is_new_wait(own, other, is_wait ? blame.stack : blame.other, blame.inferred);
    if (is_wait == is_new)
        return blame;
    if (is_wait)
        return tp_code_after_wait(blame);
    return (struct tp_key){.cause = TP_CAUSE_WAIT, .stack = blame.other, .other = blame.stack};
}

// Whoever waits for the GIL could be anywhere. The thread that holds it is the one to change.
static const struct tp_call *guilty_stack(const struct tp_key *blame)
{
    return blame->cause == TP_CAUSE_GIL && blame->other ? blame->other : blame->stack;
}

struct tp_costs tp_ledger_costs(const struct tp_step_profile *const profiles[TP_SIDES],
                                const double scales[TP_SIDES])
{
    struct waits waits[TP_SIDES];
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        waits[side] = (struct waits){count_waits(profiles[side], scales[side]),
                                     tp_calls_per_step(profiles[side], TP_CAUSE_WAIT) * scales[side]};
    struct tp_costs costs = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        for (size_t i = 0; i < profiles[side]->costs.rows.count; i++) {
            const struct tp_row *charge = &profiles[side]->costs.rows.items[i];
            struct tp_key blame = blame_between_runs(charge->key, &waits[side], &waits[!side]);
            TP_PUSH(costs.rows, (struct tp_cost){.key = {.stack = guilty_stack(&blame)},
                                                 .blame = blame,
                                                 .recurrence = charge->sum.steps,
                                                 .figures = {.count = charge->sum.count * scales[side],
                                                             .ns = charge->sum.ns * scales[side],
                                                             .bytes = charge->sum.bytes * scales[side]},
                                                 .track = SIZE_MAX,
                                                 .side = side});
        }
    }
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        tp_map_free(&waits[side].lines, free);
    return costs;
}

double tp_cause_effect_ns(const struct tp_costs *costs, enum tp_cause cause)
{
    double ns = 0;
    for (size_t i = 0; i < costs->rows.count; i++) {
        const struct tp_cost *cost = &costs->rows.items[i];
        if (cost->blame.cause == cause)
            ns += cost->side == TP_AFTER ? cost->figures.ns : -cost->figures.ns;
    }
    return ns;
}

struct tp_cost_key tp_cause_key(const struct tp_cost *cost)
{
    bool is_copy = cost->blame.cause == TP_CAUSE_COPY;
    return (struct tp_cost_key){
        {1 + (uintptr_t)cost->blame.cause, is_copy ? (uintptr_t)cost->blame.detail : 0}};
}

struct tp_cost_key tp_cause_and_function_key(const struct tp_cost *cost)
{
    struct tp_cost_key key = tp_cause_key(cost);
    key.parts[2] = (uintptr_t)line_of(cost->blame.stack).function;
    return key;
}
