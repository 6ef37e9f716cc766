// Findings about the time in which no compute kernel runs. An entry's rows are grouped by their cause, and
// the hotspot within the cause that moved most is one finding. Added launches are one too, wherever the GPU
// idles.
#include "converters/findings/cause_text.h"
#include "converters/findings/explanation.h"
#include "converters/query/savings.h"

// The launches of a step must move by this share to be the reason for idle time.
#define LEAST_LAUNCH_CHANGE 0.1

enum {
    MOST_CAUSES = 2,
};

bool tp_count_moved(const struct tp_explanation *explanation, double before, double after)
{
    return explanation->direction * (after - before) > fmax(LEAST_LAUNCH_CHANGE * fmin(before, after), 0.45);
}

static bool launches_moved(const struct tp_explanation *explanation)
{
    return tp_count_moved(explanation, explanation->runs[TP_BEFORE]->steps.launches,
                          explanation->runs[TP_AFTER]->steps.launches);
}

static double calls_of(const struct tp_explanation *explanation, enum tp_side side, enum tp_cause cause)
{
    return tp_calls_per_step(explanation->runs[side], explanation->profiles[side], cause);
}

// What the new run would gain without those costs, less what the baseline would.
static double saving_of(const struct tp_explanation *explanation, const struct tp_cost_pair *costs)
{
    double ns[TP_SIDES];
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        double scale = explanation->runs[side]->steps.scale;
        TP_SCOPED(tp_table) own = tp_table_by(&costs->sides[side], TP_BY_ALL);
        tp_table_scale(&own, 1 / scale);
        ns[side] = scale * tp_saving_of_costs(costs->names, explanation->profiles[side], &own);
    }
    double before_ns = isnan(ns[TP_BEFORE]) ? tp_table_total(&costs->sides[TP_BEFORE]).ns : ns[TP_BEFORE];
    return explanation->direction > 0 && !isnan(ns[TP_AFTER]) ? fmax(ns[TP_AFTER] - before_ns, 0) : NAN;
}

// The title begins with the entry and its change, and goes on with the cause.
static struct tp_finding *add_finding(struct tp_explanation *explanation, enum tp_entry entry,
                                      const struct tp_cost_pair *costs, const char *cause)
{
    struct tp_cost_group sum = tp_sum_costs(costs);
    static const char *const leads[TP_ENTRIES] = {[TP_ENTRY_COMMUNICATION] = "Communication takes",
                                                  [TP_ENTRY_COPY] = "Copies take",
                                                  [TP_ENTRY_IDLE] = "The GPU idles"};
    const char *title =
        tp_text("%s %s %s a step%s", leads[entry], tp_duration_figure(fabs(tp_effect_ns(&sum))).text,
                tp_effect_ns(&sum) > 0 ? "more" : "less", cause);
    struct tp_finding *finding =
        tp_add_finding(explanation, entry, title, sum.sides[TP_BEFORE].ns, sum.sides[TP_AFTER].ns);
    tp_set_saving(finding, saving_of(explanation, costs));
    return finding;
}

static void add_launch_finding(struct tp_explanation *explanation, const struct tp_cost_pair *costs)
{
    TP_SCOPED(tp_cost_pair) launching = {.names = costs->names};
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        TP_EACH(row, costs->sides[side].rows)
            if (row->key.cause == TP_CAUSE_LAUNCH_RATE)
                tp_add_cost(&launching, side, row->key, row->sum);
    const struct tp_run_steps *old = &explanation->runs[TP_BEFORE]->steps;
    const struct tp_run_steps *now = &explanation->runs[TP_AFTER]->steps;
    const char *cause = tp_text(" while the host launches, and the launches went from %s to %s",
                                tp_count_phrase(old->launches), tp_count_phrase(now->launches));
    struct tp_finding *finding = add_finding(explanation, TP_ENTRY_IDLE, &launching, cause);
    // A wait can bare launches that were always there, and those are not this finding's.
    const struct tp_row *all = tp_saving_row(costs->names, explanation->profiles[TP_AFTER],
                                             (struct tp_key){.cause = TP_CAUSE_LAUNCH_RATE});
    if (finding->has_saving && all)
        finding->saves_ns =
            fmin(finding->saves_ns, all->sum.ns * now->scale * (1 - old->launches / now->launches));
    tp_describe_launch_changes(finding, explanation);
}

// Empty if no amount is worth giving.
static const char *amounts_phrase(const struct tp_explanation *explanation, const struct tp_cost_group *sum,
                                  enum tp_cause cause)
{
    if (cause == TP_CAUSE_COPY)
        return tp_text("%s -> %s a step, in %s copies",
                       tp_bytes_figure((uint64_t)fmin(sum->sides[TP_BEFORE].bytes, 1e18)).text,
                       tp_bytes_figure((uint64_t)fmin(sum->sides[TP_AFTER].bytes, 1e18)).text,
                       tp_counts_phrase(sum->sides[TP_BEFORE].count, sum->sides[TP_AFTER].count));
    double before = calls_of(explanation, TP_BEFORE, cause);
    double after = calls_of(explanation, TP_AFTER, cause);
    if (fabs(after - before) > LEAST_LAUNCH_CHANGE * before)
        return tp_text("such calls in a step: %s", tp_counts_phrase(before, after));
    return "";
}

// The lines that make calls of that kind only in the slower run.
static void describe_new_calls(struct tp_finding *finding, const struct tp_explanation *explanation,
                               enum tp_cause cause)
{
    enum tp_side slow = tp_slower_side(explanation);
    TP_SCOPED(tp_cost_pair) calls = {.names = explanation->runs[TP_AFTER]->summary.names};
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        TP_EACH(call, explanation->profiles[side]->calls.rows)
            if (call->key.cause == cause && call->key.detail && !tp_is_asynchronous_call(call->key.detail))
                tp_add_cost(&calls, side, call->key, call->sum);
    TP_FREED tp_cost_groups lines = tp_group_costs(&calls, tp_by_own_line, explanation->direction);
    struct tp_phrases named = {0};
    TP_EACH(group, lines) {
        const struct tp_key *call = &tp_example(group)->key;
        const struct tp_call *line = tp_user_call(call->stack);
        if (!group->top[!slow] && line && line->line && named.count < MOST_CAUSES &&
            !(finding->stack && line->function == finding->stack->function))
            tp_add_phrase(&named, tp_concat(tp_quoted(call->detail), " in ", tp_quoted_call(line)));
    }
    if (named.count)
        tp_add_detail(finding, "also %s: %s", slow == TP_AFTER ? "new" : "gone", tp_joined(&named, ", and "));
}

static void describe_line(struct tp_finding *finding, const struct tp_key *example, bool is_spread)
{
    const struct tp_call *stack = tp_cost_stack(example);
    finding->stack = tp_user_call(stack);
    const char *lead = !example->inferred ? "the largest part is"
                       : is_spread        ? "the largest part is next to the launch"
                                          : "the nearest launch is";
    finding->place = tp_concat(lead, " ", tp_quoted_line(finding->stack));
    const struct tp_call *library = tp_place_of(stack).library;
    if (library && !example->inferred)
        finding->place = tp_concat(finding->place, ", in ", tp_quoted_call(library));
}

// The example's cause, with only what holds for all of the hotspot's time. What a library does must hold for
// most.
static struct tp_key common_cause(const struct tp_hotspot *hotspot, enum tp_side side,
                                  const struct tp_row *example, double effect_ns)
{
    struct tp_key cause = example->key;
    cause.stack = hotspot->frame;
    if (cause.cause == TP_CAUSE_GIL && cause.other)
        cause = (struct tp_key){.cause = TP_CAUSE_GIL, .detail = cause.detail, .other = hotspot->frame};
    else if (!cause.stack || example->sum.ns < fabs(effect_ns) / 2)
        cause.other = NULL;
    TP_SCOPED(tp_table) activities = tp_table_by(&hotspot->costs.sides[side], TP_BY(activity));
    tp_table_sort(&activities);
    const struct tp_row *top = activities.rows.items;
    cause.activity = 2 * top->sum.ns > tp_table_total(&activities).ns ? top->key.activity : NULL;
    return cause;
}

static void add_cause_finding(struct tp_explanation *explanation, const struct tp_hotspot *hotspot)
{
    double direction = explanation->direction;
    struct tp_cost_group sum = tp_sum_costs(&hotspot->costs);
    TP_FREED tp_cost_groups lines = tp_group_costs(&hotspot->costs, tp_by_own_line, direction);
    const struct tp_cost_group *top = &lines.items[0];
    enum tp_side slow = tp_slower_side(explanation);
    enum tp_side side = top->top[slow] ? slow : !slow;
    const struct tp_row *example = top->top[side];
    enum tp_cause cause = example->key.cause;
    bool is_spread = !hotspot->frame && lines.count > 1 && direction * tp_effect_ns(top + 1) > 0;
    struct tp_key shown = common_cause(hotspot, side, example, tp_effect_ns(&sum));
    const char *words =
        tp_text(": %s%s", tp_quoted(tp_cause_text(&shown)),
                is_spread && cause == TP_CAUSE_HOST_CODE && !shown.activity ? " in several places" : "");
    struct tp_finding *finding = add_finding(explanation, tp_entry_of(cause), &hotspot->costs, words);
    shown.stack = example->key.stack;
    finding->remedy = direction > 0 ? tp_cause_remedy(&shown, explanation->profiles[TP_AFTER]->leader) : NULL;
    if (top->key.stack && fabs(tp_effect_ns(top)) >= fabs(tp_effect_ns(&sum)) / 3)
        describe_line(finding, &example->key, is_spread);
    else
        finding->stack = tp_user_call(hotspot->frame);
    // How often a compiler loads or waits says nothing of why it runs.
    if (cause != TP_CAUSE_LOADING)
        describe_new_calls(finding, explanation, cause);
    const char *amounts = cause != TP_CAUSE_LOADING ? amounts_phrase(explanation, &sum, cause) : "";
    if (tp_step_share(explanation->profiles[side], example) < 0.5)
        amounts = tp_concat(amounts, "; ", tp_text("in %.2g%% of the steps", 100 * example->sum.steps));
    tp_add_phrase(&finding->details, amounts);
}

static bool is_launching(enum tp_cause cause)
{
    return cause == TP_CAUSE_LAUNCH_RATE || cause == TP_CAUSE_LAUNCH_LATENCY;
}

// With more launches, their rate and their latency are one cause. Without, a wait answers for only so much of
// the launching after it. When other code takes that share, launching seems to grow by as much as the wait
// shrinks, so the two are set against each other.
static void join_launching(struct tp_cost_pair *costs, const struct tp_explanation *explanation)
{
    bool more_launches = launches_moved(explanation);
    bool waits_gave_way = explanation->direction * tp_cause_effect_ns(costs, TP_CAUSE_WAIT) < 0;
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        TP_EACH(row, costs->sides[side].rows)
            if (more_launches ? is_launching(row->key.cause)
                              : waits_gave_way && row->key.cause == TP_CAUSE_WAIT)
                row->key.cause = TP_CAUSE_LAUNCH_RATE;
}

// Where waits were not timed, the gaps that follow them stand in for their number.
static bool calls_moved(const struct tp_explanation *explanation, const struct tp_cost_group *group)
{
    enum tp_cause cause = group->key.cause;
    if (cause == TP_CAUSE_WAIT && tp_example(group)->key.inferred)
        return tp_count_moved(explanation, group->sides[TP_BEFORE].count, group->sides[TP_AFTER].count);
    return tp_count_moved(explanation, calls_of(explanation, TP_BEFORE, cause),
                          calls_of(explanation, TP_AFTER, cause));
}

// The entry's cause that moved most, or an empty group. But a new wait or allocation stops the host from
// running ahead, which bares the time that it takes to launch. So it leads, even where that time is the
// larger.
static struct tp_cost_group leading_cause(const struct tp_explanation *explanation,
                                          const struct tp_cost_pair *costs, enum tp_entry entry,
                                          bool without_launching)
{
    TP_FREED tp_cost_groups causes = tp_group_costs(costs, tp_by_cause, explanation->direction);
    const struct tp_cost_group *top = NULL;
    TP_EACH(group, causes) {
        if (tp_entry_of(group->key.cause) != entry || (without_launching && is_launching(group->key.cause)))
            continue;
        if (!top)
            top = group;
        else if (is_launching(top->key.cause) && !launches_moved(explanation) &&
                 explanation->direction * tp_effect_ns(group) > explanation->least_ns / 2 &&
                 calls_moved(explanation, group))
            return *group;
    }
    return top ? *top : (struct tp_cost_group){0};
}

void tp_find_ledger_changes(struct tp_explanation *explanation, enum tp_entry entry)
{
    double overlap_ns = entry < TP_ENTRY_IDLE ? tp_find_lost_overlap(explanation, entry) : 0;
    if (overlap_ns && tp_growth_ns(explanation, entry) - fabs(overlap_ns) <= explanation->least_ns)
        return;
    TP_SCOPED(tp_cost_pair) costs = tp_ledger_costs(explanation->runs, explanation->profiles);
    join_launching(&costs, explanation);
    bool has_launches = false;
    for (size_t i = 0; i < MOST_CAUSES; i++) {
        struct tp_cost_group top = leading_cause(explanation, &costs, entry, has_launches);
        if (explanation->direction * tp_effect_ns(&top) <= (i ? explanation->least_ns : 0))
            return;
        if (is_launching(top.key.cause) && launches_moved(explanation)) {
            add_launch_finding(explanation, &costs);
            has_launches = true;
        } else {
            TP_SCOPED(tp_hotspot)
            hotspot = tp_take_hotspot(&costs, &top.key, TP_MEASURE_TIME, explanation->direction);
            add_cause_finding(explanation, &hotspot);
        }
    }
}
