#include "converters/collect/whole_job/turns.h"

#include "converters/knowledge/step_kinds.h"
#include "converters/profile/table.h"
#include "converters/util/median.h"

// The scheduler and a busy host cost any program less than this now and then.
#define LEAST_EXCESS_NS (20 * (uint64_t)TP_NS_PER_MS)
// Chance gives this about once in 30,000 steps.
#define SLOW_DEVIATIONS 4.0
// A step's need of the GPU must not be overstated, or a backlog that never was would hide stalls.
#define LIGHT_QUANTILE 0.1

enum {
    MOST_SUSPECTS = 16 << 10,
    KERNEL_NEIGHBOURS = 16,
};

enum tp_part tp_part_of_step(const struct tp_steps *steps, const struct tp_step *step)
{
    if (step->warm_up)
        return TP_PART_START_UP;
    return tp_step_is_beside(steps, step) ? tp_part_of_kind(steps->kinds.items[step->kind].name)
                                          : TP_PART_STEPS;
}

static uint32_t size_of(const struct tp_step *step)
{
    return step->load.tokens    ? step->load.tokens
           : step->load.samples ? step->load.samples
                                : step->load.requests;
}

// A server launches a batch and then waits for the one before it, so either may be what takes the time.
static struct tp_length length_of_step(const struct tp_steps *steps, size_t at, uint64_t ns)
{
    const struct tp_step *step = &steps->list.items[at];
    struct tp_length length = {ns, .position = tp_turn_position(at, false), size_of(step), step->kind + 1};
    if (steps->source == TPAGENT__STEP_SOURCE__STEP_SOURCE_FRAMEWORK && length.size) {
        length.series = 1;
        length.size = TP_MAX(length.size, tp_follows_directly(steps, at) ? size_of(step - 1) : 0);
    }
    return length;
}

// turns is NULL to go by the host's times. False if that gap or step is none that can be slow.
static bool measure(const struct tp_steps *steps, const struct tp_turn *turns, uint32_t position,
                    struct tp_length *length)
{
    size_t at = position / 2;
    const struct tp_step *step = &steps->list.items[at];
    uint64_t began_ns = turns ? turns[at].began_ns : step->start_ns;
    if (!tp_is_gap(position)) {
        *length = length_of_step(steps, at, (turns ? turns[at].done_ns : step->end_ns) - began_ns);
        return tp_part_of_step(steps, step) == TP_PART_STEPS;
    }
    if (step->warm_up || !tp_follows_directly(steps, at))
        return false;
    uint64_t last_ns = turns ? turns[at - 1].done_ns : step[-1].end_ns;
    *length = (struct tp_length){began_ns - last_ns - tp_periods_time(&steps->no_work, last_ns, began_ns),
                                 .position = position};
    return true;
}

// Gaps, or steps, are not even listed if none of them lasts for least_ns.
static tp_lengths find_slow(const struct tp_steps *steps, const struct tp_turn *turns, uint64_t least_ns,
                            double deviations)
{
    bool has_long[2] = {false, false};
    struct tp_length length;
    for (uint32_t position = 0; position < 2 * steps->list.count; position++)
        has_long[tp_is_gap(position)] |= measure(steps, turns, position, &length) && length.ns >= least_ns;
    tp_lengths lengths = {0};
    for (uint32_t position = 0; position < 2 * steps->list.count; position++)
        if (has_long[tp_is_gap(position)] && measure(steps, turns, position, &length))
            TP_PUSH(lengths, length);
    tp_find_slow(&lengths, least_ns, deviations);
    return lengths;
}

tp_lengths tp_suspect_turns(const struct tp_steps *steps)
{
    tp_lengths lengths = find_slow(steps, NULL, LEAST_EXCESS_NS / 2, 0);
    TP_SORT_BY(length, lengths, (long double)length->usual_ns - (long double)length->ns);
    lengths.count = TP_MIN(lengths.count, (size_t)MOST_SUSPECTS);
    TP_SORT_BY(length, lengths, length->position);
    return lengths;
}

tp_lengths tp_slow_turns(const struct tp_turns *turns)
{
    return find_slow(turns->steps, turns->items, LEAST_EXCESS_NS, SLOW_DEVIATIONS);
}

// Kernels that overlap count once, as a step takes no longer than from the end of the last one's work.
static uint64_t light_need_ns(const struct tp_turns *turns, size_t kind)
{
    TP_FREED TP_ARRAY(uint64_t) needs = {0};
    for (size_t i = 1; i < turns->steps->list.count; i++) {
        const struct tp_step *step = &turns->steps->list.items[i];
        const struct tp_turn *turn = &turns->items[i];
        if (step->kind == kind && step->observed && !step->warm_up && turn->done_ns > turn[-1].done_ns)
            TP_PUSH(needs, TP_MIN(tp_whole(turn->kernel_ns), turn->done_ns - turn[-1].done_ns));
    }
    return tp_quantile_of(needs.items, needs.count, LIGHT_QUANTILE);
}

void tp_turns_settle(struct tp_turns *turns)
{
    const struct tp_steps *steps = turns->steps;
    uint64_t need_ns[TP_MAX_STEP_KINDS] = {0}, last_ns = 0;
    for (size_t kind = 0; kind < steps->kinds.count; kind++)
        need_ns[kind] = light_need_ns(turns, kind);
    for (size_t i = 0; i < steps->list.count; i++) {
        const struct tp_step *step = &steps->list.items[i];
        struct tp_turn *turn = &turns->items[i];
        // What the unlisted steps did meanwhile is not known. Steps of several sizes have no one need.
        bool is_estimated = !step->observed && tp_follows_directly(steps, i) && !step->load.requests;
        turn->began_ns = TP_MAX(TP_MAX(step->start_ns, turn->began_ns), last_ns);
        uint64_t earliest_ns = tp_end_ns(turn->began_ns, is_estimated ? need_ns[step->kind] : 0);
        last_ns = turn->done_ns = TP_MAX(TP_MAX(step->end_ns, turn->done_ns), earliest_ns);
    }
}

uint64_t tp_usual_kernel_ns(const struct tp_turns *turns, size_t step)
{
    const struct tp_step *list = turns->steps->list.items;
    uint64_t ns[2 * KERNEL_NEIGHBOURS + 1];
    size_t count = 0;
    for (size_t i = step - TP_MIN(step, (size_t)KERNEL_NEIGHBOURS);
         i <= step + KERNEL_NEIGHBOURS && i < turns->steps->list.count; i++)
        if (i != step && list[i].observed && list[i].kind == list[step].kind)
            ns[count++] = tp_whole(turns->items[i].kernel_ns);
    return tp_quantile_of(ns, count, 0.5);
}
