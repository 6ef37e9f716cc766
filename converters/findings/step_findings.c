#include "converters/findings/profile_findings.h"

#include "converters/findings/cause_text.h"
#include "converters/query/savings.h"

// A part with this much of a finding is named, by the innermost function with this much of the part. Half
// would mostly name the loop itself.
#define LARGE_PART 0.3

enum {
    KERNEL_WIDTH = 64,
};

// Time that is spread over many lines falls into these parts, none of which calls another.
enum part {
    OWN_CODE,
    FRAMEWORK_CODE,
    BACKWARD_PASS,
    PARTS,
};

static enum part part_of(const struct tp_call *stack)
{
    if (tp_owner_of(tp_user_call(stack)) == TP_OWNER_BACKWARD_STEP)
        return BACKWARD_PASS;
    return tp_is_in_framework(stack) ? FRAMEWORK_CODE : OWN_CODE;
}

// The title goes on with where the largest part is, and any other large one.
static struct tp_finding spread_finding(const char *title, const struct tp_table *costs)
{
    struct tp_finding finding = {.entry = TP_ENTRY_IDLE, .ns = tp_table_total(costs).ns};
    struct stacks {
        tp_stack_times times;
        double ns;
    } storage[PARTS] = {0};
    TP_EACH(cost, costs->rows) {
        if (!cost->key.stack)
            continue;
        struct stacks *part = &storage[part_of(cost->key.stack)];
        TP_PUSH(part->times, (struct tp_stack_time){cost->key.stack, cost->sum.ns});
        part->ns += cost->sum.ns;
    }
    TP_ARRAY(struct stacks) parts = {.items = storage, .count = PARTS};
    TP_SORT_BY(part, parts, -part->ns);
    TP_EACH(part, parts) {
        TP_FREED tp_stack_times times = part->times;
        if (!times.count || (part != storage && part->ns <= LARGE_PART * finding.ns))
            continue;
        bool is_backward = part_of(times.items[0].stack) == BACKWARD_PASS;
        struct tp_stack_time main =
            is_backward ? (struct tp_stack_time){.ns = part->ns} : tp_main_function(&times, LARGE_PART);
        title = tp_text("%s, %s in %s", title,
                        main.ns > finding.ns / 2 ? "most"
                                                 : tp_text("%.0f%%", 100 * main.ns / fmax(finding.ns, 1)),
                        is_backward ? "the backward pass" : tp_temporary(tp_place_text(main.stack, 1)));
        finding.stack = finding.stack ? finding.stack : main.stack;
    }
    finding.title = tp_quoted(title);
    return finding;
}

static struct tp_finding finding_of(const struct tp_step_profile *steps, struct tp_row cost)
{
    struct tp_finding finding = {.entry = tp_entry_of(cost.key.cause), .ns = cost.sum.ns};
    if (cost.key.cause == TP_CAUSE_COMMUNICATION && cost.key.detail)
        cost.key.detail = tp_temporary(tp_unique_kernel_name(NULL, cost.key.detail, KERNEL_WIDTH));
    // A wait's rows are joined, so samples no longer decide in which steps it is seen.
    double share =
        cost.key.cause == TP_CAUSE_WAIT && cost.sum.calls > 0 ? cost.sum.calls : tp_step_share(steps, &cost);
    finding.title =
        tp_text("%s%s", tp_quoted(tp_cost_text(&cost)), steps->has_steps ? tp_some_steps_text(share) : "");
    finding.stack = tp_cause_stack(&cost.key);
    finding.remedy = tp_cause_remedy(&cost.key, steps->leader);
    return finding;
}

struct finder {
    struct tp_names *names;
    const struct tp_step_profile *steps;
    double least_ns;
    struct tp_finding_list findings;
};

static double saving_of(const struct finder *finder, struct tp_key cause)
{
    const struct tp_row *saving = tp_saving_row(finder->names, finder->steps, cause);
    return saving ? saving->sum.ns : NAN;
}

static void add_finding(struct finder *finder, struct tp_finding finding, double saves_ns)
{
    tp_set_saving(&finding, saves_ns);
    if (finding.ns >= finder->least_ns || saves_ns >= finder->least_ns)
        TP_PUSH(finder->findings.list, finding);
}

// Host code under a busy GPU has no idle time of its own, but can push other code into a gap.
static void add_hidden_code(struct finder *finder, const struct tp_table *costs)
{
    TP_SCOPED(tp_table) fixes = tp_table_group(costs, finder->names, tp_by_fix);
    TP_EACH(saving, finder->steps->savings.rows) {
        struct tp_key fix = tp_by_fix(finder->names, saving);
        if (!tp_is_sampled_cause(fix.cause) || fix.brief || tp_table_find(&fixes, &fix))
            continue;
        struct tp_finding finding = finding_of(finder->steps, (struct tp_row){saving->key, .sum.steps = 1});
        finding.title = tp_text("%s, which delays the launches after it", finding.title);
        add_finding(finder, finding, saving->sum.ns);
    }
}

struct tp_finding_list tp_find_step_findings(struct tp_names *names, const struct tp_step_profile *steps,
                                             const struct tp_finding_list *operator_findings)
{
    struct finder finder = {names, steps, .least_ns = TP_NOTABLE_COST * steps->total_ns};
    // Each line launches little, and a framework's code is spread over many small functions.
    TP_SCOPED(tp_table) launching = {0}, framework = {0}, others = {0};
    TP_EACH(cost, steps->costs.rows)
        if (cost->key.cause != TP_CAUSE_OWN)
            tp_table_add(cost->key.cause == TP_CAUSE_LAUNCH_RATE ? &launching : &others, &cost->key, cost);
    TP_SCOPED(tp_table) costs = tp_join_rows(&others, names, tp_by_fix);
    TP_EACH(cost, costs.rows) {
        double saves_ns = saving_of(&finder, cost->key);
        if (cost->sum.ns >= finder.least_ns || !isnan(saves_ns))
            add_finding(&finder, finding_of(steps, *cost), saves_ns);
        else if (cost->key.cause == TP_CAUSE_HOST_CODE && tp_is_in_framework(cost->key.stack))
            tp_table_add(&framework, &cost->key, cost);
    }
    add_hidden_code(&finder, &costs);
    uint64_t runs = tp_whole(steps->runs);
    if (launching.rows.count)
        add_finding(
            &finder,
            spread_finding(tp_text("the host launching %s kernel%s more slowly than the GPU runs them",
                                   tp_count_figure(runs).text, tp_plural(runs)),
                           &launching),
            saving_of(&finder, launching.rows.items->key));
    if (framework.rows.count)
        add_finding(&finder, spread_finding("host code in many small places", &framework),
                    saving_of(&finder, TP_FIX_OF_SMALL_PLACES));
    TP_EACH(found, operator_findings->list) {
        struct tp_finding finding = *found;
        finding.ns = found->share * steps->ns[TP_ENTRY_COMPUTE];
        add_finding(&finder, finding,
                    found->avoidable > 0 ? tp_saving_of_compute(names, steps, found->avoidable * finding.ns)
                                         : NAN);
    }
    TP_SORT_BY(finding, finder.findings.list, -(finding->has_saving ? finding->saves_ns : finding->ns),
               finding->title);
    return finder.findings;
}
