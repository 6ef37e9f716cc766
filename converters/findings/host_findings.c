#include "converters/findings/host_findings.h"

#include "converters/compare/hotspot.h"
#include "converters/compare/ledger_costs.h"
#include "converters/compare/line_key.h"
#include "converters/findings/cause_text.h"
#include "converters/findings/compute_findings.h"
#include "converters/knowledge/naming.h"
#include "converters/util/units.h"

#include <math.h>

// The launches of a step must move by this share to be the reason for idle time.
#define LEAST_LAUNCH_CHANGE 0.1

enum {
    MOST_CAUSES = 2,
};

static bool moved(double before, double after, double least_share, double direction)
{
    return direction * (after - before) > fmax(least_share * fmin(before, after), 0.45);
}

static struct tp_cost_key stack_key(const struct tp_cost *cost)
{
    const struct tp_call *call = tp_user_call(cost->key.stack);
    struct tp_line_key line = call ? tp_line_key_of(call) : (struct tp_line_key){0};
    return (struct tp_cost_key){{1, (uintptr_t)line.function, line.place}};
}

// Moves the rows that have that key out of costs.
static struct tp_costs take_cause(struct tp_costs *costs, struct tp_cost_key cause)
{
    struct tp_costs taken = {0};
    size_t left = 0;
    for (size_t i = 0; i < costs->rows.count; i++) {
        struct tp_cost_key key = tp_cause_key(&costs->rows.items[i]);
        if (memcmp(&key, &cause, sizeof key) == 0)
            TP_PUSH(taken.rows, costs->rows.items[i]);
        else
            costs->rows.items[left++] = costs->rows.items[i];
    }
    costs->rows.count = left;
    return taken;
}

static void say_lead(struct tp_buffer *title, enum tp_entry entry, double effect_ns)
{
    static const char *const leads[TP_ENTRIES] = {[TP_ENTRY_COMMUNICATION] = "Communication takes",
                                                  [TP_ENTRY_COPY] = "Copies take",
                                                  [TP_ENTRY_IDLE] = "The GPU idles"};
    tp_buffer_printf(title, "%s %s %s a step", leads[entry], tp_duration_figure(fabs(effect_ns)).text,
                     effect_ns > 0 ? "more" : "less");
}

static bool launches_moved(const struct tp_explanation *explanation)
{
    const struct tp_run_steps *old = &explanation->runs[TP_BEFORE]->steps;
    const struct tp_run_steps *new = &explanation->runs[TP_AFTER]->steps;
    return moved(old->launches * old->scale, new->launches *new->scale, LEAST_LAUNCH_CHANGE,
                 explanation->direction);
}

static void add_launch_finding(struct tp_explanation *explanation, const struct tp_cost_group *sum)
{
    const struct tp_run_steps *old = &explanation->runs[TP_BEFORE]->steps;
    const struct tp_run_steps *new = &explanation->runs[TP_AFTER]->steps;
    struct tp_buffer phrase = {0};
    say_lead(&phrase, TP_ENTRY_IDLE, tp_group_effect_ns(sum));
    tp_buffer_text(&phrase, " while the host launches, and the launches went from ");
    tp_say_count(&phrase, old->launches * old->scale);
    tp_buffer_text(&phrase, " to ");
    tp_say_count(&phrase, new->launches *new->scale);
    struct tp_diff_finding *finding = tp_add_finding(explanation, TP_ENTRY_IDLE, &phrase,
                                                     sum->sides[TP_BEFORE].ns, sum->sides[TP_AFTER].ns);
    if (fabs(new->replays *new->scale - old->replays * old->scale) >
        LEAST_LAUNCH_CHANGE * old->replays * old->scale) {
        tp_buffer_text(&phrase, "CUDA graph replays a step: ");
        tp_say_counts(&phrase, old->replays * old->scale, new->replays *new->scale);
        tp_add_detail(finding, &phrase);
    }
    tp_describe_launch_changes(explanation, finding);
}

static void describe_amounts(struct tp_diff_finding *finding, const struct tp_explanation *explanation,
                             const struct tp_cost_group *sum, const struct tp_cost *example)
{
    struct tp_buffer phrase = {0};
    double calls[TP_SIDES];
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        calls[side] = tp_calls_per_step(explanation->profiles[side], example->blame.cause) *
                      explanation->runs[side]->steps.scale;
    if (finding->entry == TP_ENTRY_COPY) {
        tp_buffer_printf(&phrase, "%s -> %s a step, in ",
                         tp_bytes_figure((uint64_t)fmin(sum->sides[TP_BEFORE].bytes, 1e18)).text,
                         tp_bytes_figure((uint64_t)fmin(sum->sides[TP_AFTER].bytes, 1e18)).text);
        tp_say_counts(&phrase, sum->sides[TP_BEFORE].count, sum->sides[TP_AFTER].count);
        tp_buffer_text(&phrase, " copies");
    } else if (fabs(calls[TP_AFTER] - calls[TP_BEFORE]) > LEAST_LAUNCH_CHANGE * calls[TP_BEFORE]) {
        tp_buffer_text(&phrase, "such calls in a step: ");
        tp_say_counts(&phrase, calls[TP_BEFORE], calls[TP_AFTER]);
    }
    struct tp_row charge = {
        .key = example->blame, .sum.ns = example->figures.ns, .sum.steps = example->recurrence};
    if (tp_step_share(explanation->profiles[example->side], &charge) < 0.5)
        tp_buffer_printf(&phrase, "%sin %.2g%% of the steps", phrase.size ? "; " : "",
                         100 * example->recurrence);
    tp_add_detail(finding, &phrase);
}

// The lines that make calls of that kind only in the slower run.
static void describe_new_calls(struct tp_diff_finding *finding, const struct tp_explanation *explanation,
                               enum tp_cause cause)
{
    enum tp_side slow = explanation->direction > 0 ? TP_AFTER : TP_BEFORE;
    struct tp_costs calls = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        const struct tp_table *charges = &explanation->profiles[side]->calls;
        for (const struct tp_row *call = charges->rows.items;
             call && call < charges->rows.items + charges->rows.count; call++)
            if (call->key.cause == cause && call->key.detail)
                TP_PUSH(calls.rows, (struct tp_cost){.key = {.stack = call->key.stack},
                                                     .blame = call->key,
                                                     .figures = {.ns = call->sum.ns},
                                                     .side = side});
    }
    struct tp_cost_groups lines = tp_group_costs(&calls, stack_key, explanation->direction);
    struct tp_buffer phrase = {0};
    for (size_t i = 0, named = 0; i < lines.list.count && named < MOST_CAUSES; i++) {
        const struct tp_cost *call = lines.list.items[i].top[slow];
        const struct tp_call *line = call ? tp_user_call(call->key.stack) : NULL;
        if (lines.list.items[i].top[!slow] || !line || !line->line ||
            (finding->line && line->function == finding->line->function))
            continue;
        tp_buffer_text(&phrase, named++ ? ", and " : slow == TP_AFTER ? "also new: " : "also gone: ");
        tp_quote(&phrase, call->blame.detail);
        tp_buffer_text(&phrase, " in ");
        tp_quote_call(&phrase, line);
    }
    tp_add_detail(finding, &phrase);
    free(lines.list.items);
    free(calls.rows.items);
}

static void describe_line(struct tp_diff_finding *finding, const struct tp_cost *example, bool is_spread)
{
    finding->line = tp_user_call(example->key.stack);
    if (!finding->line)
        return;
    struct tp_buffer phrase = {0};
    tp_buffer_text(&phrase, !example->blame.inferred ? "the largest part is "
                            : is_spread              ? "the largest part is next to the launch "
                                                     : "the nearest launch is ");
    tp_quote_line(&phrase, finding->line);
    if (example->key.stack != finding->line && example->key.stack->line && !example->blame.inferred) {
        tp_buffer_text(&phrase, ", in ");
        tp_quote_call(&phrase, example->key.stack);
    }
    finding->place = tp_buffer_take(&phrase);
}

static void add_cause_finding(struct tp_explanation *explanation, enum tp_entry entry,
                              const struct tp_hotspot *hotspot)
{
    struct tp_cost_group sum = tp_sum_costs(&hotspot->costs);
    struct tp_cost_groups lines = tp_group_costs(&hotspot->costs, stack_key, explanation->direction);
    const struct tp_cost_group *top = &lines.list.items[0];
    const struct tp_cost *example =
        explanation->direction < 0 && top->top[TP_BEFORE] ? top->top[TP_BEFORE] : tp_group_example(top);
    struct tp_key blame = example->blame;
    // Only what holds for all of the time that the title gives.
    blame.stack = hotspot->frame;
    if (blame.cause == TP_CAUSE_GIL && blame.other)
        blame = (struct tp_key){.cause = blame.cause, .other = hotspot->frame};
    else if (!blame.stack || example->figures.ns < fabs(tp_group_effect_ns(&sum)) / 2)
        blame.other = NULL;
    struct tp_buffer title = {0};
    say_lead(&title, entry, tp_group_effect_ns(&sum));
    tp_buffer_text(&title, ": ");
    tp_quote(&title, tp_cause_text(&blame));
    bool is_spread =
        !hotspot->frame && lines.list.count > 1 && explanation->direction * tp_group_effect_ns(top + 1) > 0;
    if (is_spread && blame.cause == TP_CAUSE_HOST_CODE)
        tp_buffer_text(&title, " in several places");
    struct tp_diff_finding *finding =
        tp_add_finding(explanation, entry, &title, sum.sides[TP_BEFORE].ns, sum.sides[TP_AFTER].ns);
    if (fabs(tp_group_effect_ns(top)) >= fabs(tp_group_effect_ns(&sum)) / 3)
        describe_line(finding, example, is_spread);
    finding->line = finding->line ? finding->line : tp_user_call(hotspot->frame);
    describe_new_calls(finding, explanation, example->blame.cause);
    describe_amounts(finding, explanation, &sum, example);
    free(lines.list.items);
}

static bool is_launching(const struct tp_cost *cost)
{
    return cost->blame.cause == TP_CAUSE_LAUNCH_RATE || cost->blame.cause == TP_CAUSE_LAUNCH_LATENCY;
}

static struct tp_costs entry_costs(const struct tp_explanation *explanation, enum tp_entry entry)
{
    struct tp_costs costs =
        tp_ledger_costs(explanation->profiles, (double[]){explanation->runs[TP_BEFORE]->steps.scale,
                                                          explanation->runs[TP_AFTER]->steps.scale});
    bool more_launches = launches_moved(explanation);
    // A wait answers for only so much of the launching after it. When other code takes that share, launching
    // seems to grow by as much as the wait shrinks, so the two are set against each other.
    bool waits_gave_way =
        !more_launches && explanation->direction * tp_cause_effect_ns(&costs, TP_CAUSE_WAIT) < 0;
    size_t kept = 0;
    for (size_t i = 0; i < costs.rows.count; i++) {
        struct tp_cost cost = costs.rows.items[i];
        if ((more_launches && is_launching(&cost)) || (waits_gave_way && cost.blame.cause == TP_CAUSE_WAIT))
            cost.blame.cause = TP_CAUSE_LAUNCH_RATE;
        if (tp_entry_of(cost.blame.cause) == entry)
            costs.rows.items[kept++] = cost;
    }
    costs.rows.count = kept;
    return costs;
}

// Where waits were not timed, the gaps that follow them stand in for their number.
static double calls_of(const struct tp_explanation *explanation, const struct tp_cost_group *group,
                       enum tp_side side)
{
    const struct tp_key *blame = &tp_group_example(group)->blame;
    if (blame->cause == TP_CAUSE_WAIT && blame->inferred)
        return group->sides[side].count;
    return tp_calls_per_step(explanation->profiles[side], blame->cause) *
           explanation->runs[side]->steps.scale;
}

// A new wait or allocation stops the host from running ahead, which bares the time that it takes to launch.
// So it leads, even where that time is the larger.
static struct tp_cost_group leading_cause(const struct tp_explanation *explanation,
                                          const struct tp_cost_groups *causes)
{
    const struct tp_cost_group *top = causes->list.items;
    for (size_t i = 1;
         is_launching(tp_group_example(top)) && !launches_moved(explanation) && i < causes->list.count; i++) {
        const struct tp_cost_group *group = &causes->list.items[i];
        if (explanation->direction * tp_group_effect_ns(group) > explanation->least_ns / 2 &&
            moved(calls_of(explanation, group, TP_BEFORE), calls_of(explanation, group, TP_AFTER),
                  LEAST_LAUNCH_CHANGE, explanation->direction))
            return *group;
    }
    return *top;
}

void tp_find_ledger_changes(struct tp_explanation *explanation, enum tp_entry entry)
{
    struct tp_costs costs = entry_costs(explanation, entry);
    for (size_t i = 0; i < MOST_CAUSES && costs.rows.count; i++) {
        struct tp_cost_groups causes = tp_group_costs(&costs, tp_cause_key, explanation->direction);
        struct tp_cost_group top = leading_cause(explanation, &causes);
        free(causes.list.items);
        if (explanation->direction * tp_group_effect_ns(&top) <= (i ? explanation->least_ns : 0))
            break;
        bool launches = is_launching(tp_group_example(&top)) && launches_moved(explanation);
        struct tp_costs cause = take_cause(&costs, tp_cause_key(tp_group_example(&top)));
        if (launches) {
            add_launch_finding(explanation, &top);
        } else {
            struct tp_hotspot hotspot = tp_take_hotspot(&cause, explanation->runs[TP_AFTER]->summary.names,
                                                        TP_MEASURE_TIME, explanation->direction);
            add_cause_finding(explanation, entry, &hotspot);
            free(hotspot.costs.rows.items);
            for (size_t k = 0; k < cause.rows.count; k++)
                TP_PUSH(costs.rows, cause.rows.items[k]);
        }
        free(cause.rows.items);
    }
    free(costs.rows.items);
}

// The line from which the entries moved most, or NULL.
static const struct tp_call *line_of_regions(const struct tp_explanation *explanation)
{
    struct tp_costs costs = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        struct tp_table regions = {0};
        tp_add_rows(&regions, explanation->runs[side]->steps.profile.leader, TP_REGION_ROWS, TP_BY_ALL,
                    TP_IN_ANY_STAGE);
        tp_table_per_step(&regions);
        // Groups are ordered by time, for which the entries stand in.
        TP_EACH(row, regions.rows)
            TP_PUSH(costs.rows,
                    (struct tp_cost){.key = row->key, .figures = {.ns = row->sum.calls}, .side = side});
        tp_table_release(&regions);
    }
    struct tp_cost_groups lines = tp_group_costs(&costs, stack_key, explanation->direction);
    const struct tp_call *line = NULL;
    // A line that only one run enters regions from is where the graph breaks. The outer call has them all.
    for (size_t i = lines.list.count; i-- > 0;)
        if (!lines.list.items[i].top[explanation->direction > 0 ? TP_BEFORE : TP_AFTER] || (!i && !line))
            line = tp_user_call(tp_group_example(&lines.list.items[i])->key.stack);
    free(lines.list.items);
    free(costs.rows.items);
    return line;
}

void tp_find_region_changes(struct tp_explanation *explanation)
{
    double regions[TP_SIDES];
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        regions[side] =
            explanation->runs[side]->steps.compiled_regions * explanation->runs[side]->steps.scale;
    bool switched = (regions[TP_BEFORE] >= 0.5 && regions[TP_AFTER] == 0) ||
                    (regions[TP_AFTER] >= 0.5 && regions[TP_BEFORE] == 0);
    if (!switched &&
        !moved(regions[TP_BEFORE], regions[TP_AFTER], LEAST_LAUNCH_CHANGE, explanation->direction))
        return;
    struct tp_buffer phrase = {0};
    tp_buffer_text(&phrase, "Compiled regions in a step: ");
    tp_say_counts(&phrase, regions[TP_BEFORE], regions[TP_AFTER]);
    if (switched)
        tp_buffer_text(&phrase, regions[TP_AFTER] > 0 ? ", as the code is now compiled"
                                                      : ", as the code is no longer compiled");
    else if (explanation->direction > 0)
        tp_buffer_text(&phrase, ", as after a new graph break");
    struct tp_diff_finding *finding = tp_add_finding(explanation, TP_ENTRY_IDLE, &phrase, NAN, NAN);
    finding->line = switched ? NULL : line_of_regions(explanation);
    if (finding->line) {
        tp_buffer_text(&phrase, "entered ");
        tp_quote_line(&phrase, finding->line);
        finding->place = tp_buffer_take(&phrase);
    }
}
