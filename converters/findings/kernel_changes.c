#include "converters/findings/kernel_changes.h"

#include "converters/util/units.h"

#include <math.h>

// Of the change that is being explained.
#define LEAST_SHARE 0.25
#define COUNT_NOISE 0.05
// Throughput is given only if this share of the time has known work, and it moved by this much.
#define KNOWN_WORK_SHARE 0.7
#define THROUGHPUT_NOISE 0.1

enum {
    SHOWN_CAUSES = 3,
};

// The kernels that one side has and the other lacks.
struct turnover {
    size_t counts[TP_SIDES];
    double ns[TP_SIDES];
    const struct tp_cost *largest[TP_SIDES];
};

static struct tp_cost_key kernel_key(const struct tp_cost *cost)
{
    return (struct tp_cost_key){{cost->track + 1, cost->track == SIZE_MAX ? (uintptr_t)cost->key.kernel : 0}};
}

static struct tp_cost_key call_key(const struct tp_cost *cost)
{
    return (struct tp_cost_key){{(uintptr_t)cost->key.op, (uintptr_t)cost->key.inputs}};
}

static struct turnover turnover_of(const struct tp_cost_groups *kernels)
{
    struct turnover turnover = {0};
    double largest_ns[TP_SIDES] = {0};
    for (size_t i = 0; i < kernels->list.count; i++) {
        const struct tp_cost_group *kernel = &kernels->list.items[i];
        enum tp_side side = tp_group_example(kernel)->side;
        if (kernel->top[!side])
            continue;
        turnover.counts[side]++;
        turnover.ns[side] += kernel->sides[side].ns;
        if (kernel->sides[side].ns >= largest_ns[side])
            turnover.largest[side] = kernel->top[side];
        largest_ns[side] = fmax(largest_ns[side], kernel->sides[side].ns);
    }
    return turnover;
}

static void describe_throughput(struct tp_diff_finding *finding, const struct tp_costs *costs)
{
    struct tp_cost_groups calls = tp_group_costs(costs, call_key, 1);
    struct tp_cost_group all = tp_sum_costs(costs);
    double rates[TP_SIDES];
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        double known_ns = 0;
        for (size_t i = 0; i < calls.list.count; i++)
            known_ns += calls.list.items[i].sides[side].flops > 0 ? calls.list.items[i].sides[side].ns : 0;
        rates[side] =
            known_ns > KNOWN_WORK_SHARE * all.sides[side].ns ? all.sides[side].flops / known_ns / 1000 : NAN;
    }
    free(calls.list.items);
    if (!(fabs(rates[TP_AFTER] / rates[TP_BEFORE] - 1) > THROUGHPUT_NOISE))
        return;
    struct tp_buffer phrase = {0};
    tp_say_counts(&phrase, rates[TP_BEFORE], rates[TP_AFTER]);
    tp_buffer_text(&phrase, " TFLOP/s, derived from the shapes");
    tp_add_detail(finding, &phrase);
}

static void describe_turnover(struct tp_diff_finding *finding, const struct turnover *turnover,
                              const struct tp_explanation *explanation)
{
    static const char *const words[] = {[TP_BEFORE] = "gone", [TP_AFTER] = "new"};
    enum tp_side side = explanation->direction > 0 ? TP_AFTER : TP_BEFORE;
    size_t count = turnover->counts[side];
    struct tp_buffer phrase = {0};
    tp_buffer_printf(&phrase, "%zu kernel%s %s", count, count == 1 ? " is" : "s are", words[side]);
    if (turnover->counts[!side])
        tp_buffer_printf(&phrase, " and %zu %s", turnover->counts[!side], words[!side]);
    tp_buffer_printf(&phrase,
                     count > 1                 ? "; the largest %s: "
                     : turnover->counts[!side] ? "; %s: "
                                               : ": ",
                     side == TP_AFTER ? "new one" : "gone");
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a side that counts any has a largest.
    tp_quote_kernel(&phrase, explanation->kernel_names, turnover->largest[side]->key.kernel);
    tp_add_detail(finding, &phrase);
}

static void describe_causes(struct tp_diff_finding *finding, const struct tp_explanation *explanation,
                            size_t track, bool ran_more)
{
    struct tp_differences causes =
        tp_find_causes(track, explanation->runs[TP_BEFORE], explanation->runs[TP_AFTER]);
    struct tp_buffer phrase = {0};
    for (size_t i = 0; i < TP_MIN(causes.count, (size_t)SHOWN_CAUSES); i++) {
        tp_buffer_text(&phrase, i ? "; " : "");
        tp_quote_change(&phrase, causes.items[i].what, causes.items[i].before, causes.items[i].after);
    }
    if (!causes.count && !ran_more)
        tp_buffer_text(&phrase, "nothing recorded differs");
    tp_add_detail(finding, &phrase);
    tp_causes_release(&causes);
}

static void describe_kernel(struct tp_diff_finding *finding, const struct tp_cost_group *kernel,
                            const struct tp_explanation *explanation, bool with_causes)
{
    const struct tp_measures *before = &kernel->sides[TP_BEFORE];
    const struct tp_measures *after = &kernel->sides[TP_AFTER];
    bool ran_more = fabs(after->count - before->count) > COUNT_NOISE * before->count;
    struct tp_buffer phrase = {0};
    tp_quote_kernel(&phrase, explanation->kernel_names, kernel->top[TP_AFTER]->key.kernel);
    tp_buffer_text(&phrase, ": ");
    // With another number of runs, their mean may have moved only because their sizes are another mix.
    if (ran_more) {
        tp_say_counts(&phrase, before->count, after->count);
        tp_buffer_text(&phrase, " runs, ");
        tp_say_durations(&phrase, before->ns, after->ns);
    } else {
        tp_say_durations(&phrase, before->ns / before->count, after->ns / after->count);
        tp_buffer_text(&phrase, " per run");
    }
    tp_add_detail(finding, &phrase);
    if (with_causes && kernel->top[TP_AFTER]->track != SIZE_MAX)
        describe_causes(finding, explanation, kernel->top[TP_AFTER]->track, ran_more);
}

void tp_describe_kernel_changes(struct tp_diff_finding *finding, const struct tp_costs *costs,
                                const struct tp_explanation *explanation)
{
    double direction = explanation->direction;
    double least_ns = LEAST_SHARE * fabs(finding->after_ns - finding->before_ns);
    bool explained = finding->details.list.count;
    struct tp_cost_groups kernels = tp_group_costs(costs, kernel_key, direction);
    struct turnover turnover = turnover_of(&kernels);
    const struct tp_cost_group *kept = NULL;
    for (size_t i = 0; !kept && i < kernels.list.count; i++)
        if (kernels.list.items[i].top[TP_BEFORE] && kernels.list.items[i].top[TP_AFTER])
            kept = &kernels.list.items[i];
    double kept_ns = kept ? direction * tp_group_effect_ns(kept) : 0;
    double turnover_ns = direction * (turnover.ns[TP_AFTER] - turnover.ns[TP_BEFORE]);
    if (kernels.list.count)
        finding->track = tp_group_example(&kernels.list.items[0])->track;
    if (turnover_ns > 0 && (turnover_ns > least_ns || (!explained && turnover_ns >= kept_ns)))
        describe_turnover(finding, &turnover, explanation);
    if (kept && kept_ns > 0 && (kept_ns > least_ns || (!explained && kept_ns > turnover_ns)))
        describe_kernel(finding, kept, explanation, !explained);
    describe_throughput(finding, costs);
    free(kernels.list.items);
}
