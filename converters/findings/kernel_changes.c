// Says what became of the kernels of one part of a program: which came and went, and which of the others
// moved.
#include "converters/findings/explanation.h"
#include "converters/query/rates.h"

// Of the change that is being explained.
#define LEAST_SHARE 0.25
#define COUNT_NOISE 0.05
// A kernel that takes this many times as long did not just run on a lower clock.
#define BEYOND_ANY_CLOCK 2.0
// Throughput is given only if this share of the time has known work, and it moved by this much.
#define KNOWN_WORK_SHARE 0.7
#define THROUGHPUT_NOISE 0.1

enum {
    SHOWN_CAUSES = 3,
};

// The kernels that one side has and the other lacks.
struct turnover {
    size_t count;
    double ns;
    const char *largest;
};

// A kernel that is in no track, such as a copy, goes by its name.
static struct tp_key by_track(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return tp_key_by(&row->key, row->key.track ? TP_BY(track) : TP_BY(kernel));
}

static struct turnover turnover_of(const tp_cost_groups *kernels, enum tp_side side)
{
    struct turnover turnover = {0};
    double largest_ns = 0;
    TP_EACH(kernel, *kernels) {
        if (kernel->top[!side])
            continue;
        turnover.count++;
        turnover.ns += kernel->sides[side].ns;
        if (kernel->sides[side].ns >= largest_ns)
            turnover.largest = tp_example(kernel)->key.kernel;
        largest_ns = fmax(largest_ns, kernel->sides[side].ns);
    }
    return turnover;
}

// own is that of the slower run, and others is how many kernels only the faster one has.
static void describe_turnover(struct tp_finding *finding, const struct turnover *own, size_t others,
                              const struct tp_explanation *explanation)
{
    bool is_new = explanation->direction > 0;
    const char *counts =
        tp_text("%zu kernel%s %s", own->count, own->count == 1 ? " is" : "s are", is_new ? "new" : "gone");
    if (others)
        counts = tp_text("%s and %zu %s", counts, others, is_new ? "gone" : "new");
    if (others || own->count > 1)
        counts =
            tp_text("%s; %s%s", counts, own->count > 1 ? "the largest " : "", is_new ? "new one" : "gone");
    tp_add_detail(finding, "%s: %s", counts, tp_quoted_kernel(explanation->kernel_names, own->largest));
}

static void describe_kernel(struct tp_finding *finding, const struct tp_cost_group *kernel,
                            const struct tp_explanation *explanation, bool with_causes)
{
    const struct tp_measures *before = &kernel->sides[TP_BEFORE];
    const struct tp_measures *after = &kernel->sides[TP_AFTER];
    const char *name = tp_quoted_kernel(explanation->kernel_names, tp_example(kernel)->key.kernel);
    bool ran_more = fabs(after->count - before->count) > COUNT_NOISE * before->count;
    // With another number of runs, their mean may have moved only because their sizes are another mix.
    if (ran_more)
        tp_add_detail(finding, "%s: %s runs, %s", name, tp_counts_phrase(before->count, after->count),
                      tp_durations_phrase(before->ns, after->ns));
    // Copies are no kernel runs, so they have no count.
    else if (!(before->count > 0))
        tp_add_detail(finding, "%s: %s", name, tp_durations_phrase(before->ns, after->ns));
    else
        tp_add_detail(finding, "%s: %s per run", name,
                      tp_durations_phrase(before->ns / before->count, after->ns / after->count));
    // What a kernel was given says why each run takes longer, and not why there are more.
    if (!with_causes || !kernel->key.track || ran_more)
        return;
    struct tp_differences causes =
        tp_find_causes(kernel->key.track - 1, explanation->runs[TP_BEFORE], explanation->runs[TP_AFTER]);
    double slowdown = after->ns / before->ns;
    struct tp_phrases telling = {0};
    TP_EACH(cause, causes)
        if (telling.count < SHOWN_CAUSES && !tp_is_incidental(cause, slowdown))
            tp_add_phrase(&telling, tp_quoted_change(cause));
    bool is_unexplained = !telling.count && fmax(slowdown, 1 / slowdown) > BEYOND_ANY_CLOCK;
    if (is_unexplained)
        tp_add_detail(finding,
                      "it has the same code, grid and shapes, so look at its data, such as repeated indices");
    else
        tp_add_phrase(&finding->details,
                      causes.count ? tp_joined(&telling, "; ") : "nothing recorded differs");
}

// Of products. It is in bytes only if memory limits them in both runs.
static void describe_throughput(struct tp_finding *finding, const struct tp_cost_pair *costs,
                                const struct tp_explanation *explanation)
{
    struct tp_measures sums[TP_SIDES];
    bool of_memory = true;
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        TP_SCOPED(tp_table) calls = tp_table_by(&costs->sides[side], TP_BY(op) | TP_BY(inputs));
        tp_derive_efforts(&calls, tp_peak_of(tp_summary_gpu(&explanation->runs[side]->summary)));
        sums[side] = tp_table_total(&calls);
        if (sums[side].products.ns <= KNOWN_WORK_SHARE * sums[side].ns)
            return;
        of_memory &= tp_memory_limits_products(&sums[side]);
    }
    double rates[TP_SIDES];
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        rates[side] = of_memory ? tp_byte_rate(&sums[side]).per_second / 1e9
                                : tp_flop_rate(&sums[side]).per_second / 1e12;
    if (fabs(rates[TP_AFTER] / rates[TP_BEFORE] - 1) > THROUGHPUT_NOISE)
        tp_add_detail(finding, "%s %s, derived from the shapes",
                      tp_counts_phrase(rates[TP_BEFORE], rates[TP_AFTER]), of_memory ? "GB/s" : "TFLOP/s");
}

void tp_describe_kernel_changes(struct tp_finding *finding, const struct tp_cost_pair *costs,
                                const struct tp_explanation *explanation)
{
    double least_ns = LEAST_SHARE * fabs(finding->ns - finding->before_ns);
    bool explained = finding->details.count;
    TP_FREED tp_cost_groups kernels = tp_group_costs(costs, by_track, explanation->direction);
    struct turnover slower = turnover_of(&kernels, tp_slower_side(explanation));
    struct turnover faster = turnover_of(&kernels, !tp_slower_side(explanation));
    const struct tp_cost_group *kept = NULL;
    TP_EACH(kernel, kernels)
        if (!kept && tp_is_on_both_sides(kernel))
            kept = kernel;
    double kept_ns = kept ? explanation->direction * tp_effect_ns(kept) : 0;
    double turnover_ns = slower.ns - faster.ns;
    if (turnover_ns > 0 && (turnover_ns > least_ns || (!explained && turnover_ns >= kept_ns)))
        describe_turnover(finding, &slower, faster.count, explanation);
    if (kept && kept_ns > 0 && (kept_ns > least_ns || (!explained && kept_ns > turnover_ns)))
        describe_kernel(finding, kept, explanation, !explained);
    describe_throughput(finding, costs, explanation);
}
