#include "agent/writer/flight/slow_rule.h"

#include <stdlib.h>

// Each is less than the converters ask for.
#define LEAST_MARGIN (15 * TP_MILLISECOND)
enum {
    LEAST_FRACTION = 25,
    INTERQUARTILE_RANGES = 2,
};

// An open step is written as it goes on from here, since it may never end.
#define OVERDUE TP_SECOND

enum {
    FEWEST_LENGTHS = 3,
    GAP_SERIES = 1,
};

static int by_value(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

// A class that takes another's place starts afresh.
static struct tp_step_class *class_of(struct tp_slow_rule *rule, uint64_t series, uint32_t size)
{
    uint64_t key = tp_mix(series, size ? 32 - (unsigned)__builtin_clz(size) : 0);
    struct tp_step_class *class = &rule->classes[key % TP_STEP_CLASSES];
    if (class->key != key)
        *class = (struct tp_step_class){.key = key};
    return class;
}

// Until a class has a few lengths, anything may be usual, so all but short ones are kept.
static struct tp_slow_stretch judge(struct tp_step_class *class, uint64_t start_ns, uint64_t end_ns)
{
    uint64_t ns = end_ns - tp_min(start_ns, end_ns), sorted[TP_REMEMBERED_LENGTHS];
    size_t count = tp_min(class->count, TP_REMEMBERED_LENGTHS);
    struct tp_slow_stretch stretch = {start_ns, .margin_ns = LEAST_MARGIN};
    if (count >= FEWEST_LENGTHS && ns >= LEAST_MARGIN) {
        memcpy(sorted, class->lengths_ns, sizeof sorted);
        qsort(sorted, count, sizeof *sorted, by_value);
        stretch.usual_ns = sorted[(count - 1) / 2];
        stretch.margin_ns = tp_max(tp_max(LEAST_MARGIN, stretch.usual_ns / LEAST_FRACTION),
                                   INTERQUARTILE_RANGES * (sorted[(count - 1) * 3 / 4] - sorted[count / 4]));
    }
    class->lengths_ns[class->count++ % TP_REMEMBERED_LENGTHS] = ns;
    stretch.end_ns = ns >= stretch.usual_ns + stretch.margin_ns ? end_ns : 0;
    return stretch;
}

static uint32_t size_of(const struct tp_step_record *mark)
{
    return mark->tokens ? mark->tokens : mark->samples ? mark->samples : mark->requests;
}

struct tp_mark_verdict tp_judge_mark(struct tp_slow_rule *rule, const struct tp_step_record *mark)
{
    struct tp_step_count before = rule->counter.steps;
    struct tp_mark_verdict verdict = {
        .counts_step = tp_step_counter_see(&rule->counter, mark->kind, mark->key, mark->end_ns)};
    if (rule->counter.steps.last_ns == before.last_ns)
        return verdict;
    uint64_t start_ns = tp_has_gaps(rule) ? mark->start_ns : before.last_ns, series = mark->name;
    uint32_t size = size_of(mark);
    if (rule->counter.rank == TP_RANK_SERVER) {
        // A server launches a batch and then waits for the one before it, so either may take the time.
        size = (uint32_t)tp_max(rule->batch_sizes[0], rule->batch_sizes[1]);
        series = 0;
        rule->batch_sizes[1] = rule->batch_sizes[0];
        rule->batch_sizes[0] = size_of(mark);
    }
    if (tp_has_gaps(rule) && before.last_ns)
        verdict.gap = judge(class_of(rule, GAP_SERIES, 0), before.last_ns, mark->start_ns);
    if (start_ns && !before.has_no_work) {
        verdict.step = judge(class_of(rule, series, size), start_ns, mark->end_ns);
        rule->usual_ns = verdict.step.usual_ns;
    }
    return verdict;
}

struct tp_slow_stretch tp_judge_open_step(const struct tp_slow_rule *rule, uint64_t start_ns, uint64_t now_ns)
{
    struct tp_step_count steps = rule->counter.steps;
    struct tp_slow_stretch stretch = {steps.last_ns ? steps.last_ns : start_ns, .usual_ns = rule->usual_ns,
                                      .margin_ns = LEAST_MARGIN};
    bool is_overdue = !steps.last_ns || now_ns > stretch.start_ns + 2 * rule->usual_ns + OVERDUE;
    stretch.end_ns = is_overdue && !steps.has_no_work ? now_ns : 0;
    return stretch;
}
