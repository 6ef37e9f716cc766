#include "converters/findings/profile_findings.h"

#include "converters/findings/cause_text.h"

// Of the ledger's time. A smaller cost is no finding.
#define NOTABLE_SHARE 0.01

enum {
    KERNEL_WIDTH = 64,
};

// A wait is one finding, whichever code was sampled after it, and so is the launch rate, since each line
// launches little.
static struct tp_key by_finding(struct tp_names *names, const struct tp_row *cost)
{
    if (cost->key.cause == TP_CAUSE_WAIT)
        return tp_cause_identity(names, tp_wait_alone(cost->key));
    return tp_key_by(&cost->key, cost->key.cause == TP_CAUSE_LAUNCH_RATE ? TP_BY(cause) : TP_BY_ALL);
}

static struct tp_finding finding_of(const struct tp_step_profile *steps, struct tp_row cost)
{
    struct tp_finding finding = {.entry = tp_entry_of(cost.key.cause), .ns = cost.sum.ns};
    if (cost.key.cause == TP_CAUSE_LAUNCH_RATE) {
        uint64_t runs = tp_whole(steps->runs);
        const char *title =
            tp_text("the host launching %s kernel%s more slowly than the GPU runs them%s%s",
                    tp_count_figure(runs).text, tp_plural(runs), cost.key.stack ? ", most in " : "",
                    tp_temporary(tp_place_text(cost.key.stack, 1)));
        finding.title = tp_quoted(title);
        return finding;
    }
    if (cost.key.cause == TP_CAUSE_COMMUNICATION && cost.key.detail)
        cost.key.detail = tp_temporary(tp_unique_kernel_name(NULL, cost.key.detail, KERNEL_WIDTH));
    // A wait's rows are joined, so samples no longer decide in which steps it is seen.
    double share = cost.key.cause == TP_CAUSE_WAIT ? cost.sum.steps : tp_step_share(steps, &cost);
    finding.title =
        tp_text("%s%s", tp_quoted(tp_cost_text(&cost)), steps->has_steps ? tp_some_steps_text(share) : "");
    finding.stack = tp_cause_stack(&cost.key);
    return finding;
}

struct tp_finding_list tp_find_step_findings(struct tp_names *names, const struct tp_step_profile *steps,
                                             const struct tp_finding_list *operator_findings)
{
    struct tp_finding_list findings = {0};
    double least_ns = NOTABLE_SHARE * steps->total_ns;
    TP_SCOPED(tp_table) costs = tp_join_rows(&steps->costs, names, by_finding);
    TP_EACH(cost, costs.rows)
        if (cost->sum.ns >= least_ns)
            TP_PUSH(findings.list, finding_of(steps, *cost));
    TP_EACH(found, operator_findings->list) {
        struct tp_finding finding = *found;
        finding.ns = found->share * steps->ns[TP_ENTRY_COMPUTE];
        if (finding.ns >= least_ns)
            TP_PUSH(findings.list, finding);
    }
    TP_SORT_BY(finding, findings.list, -finding->ns, finding->title);
    return findings;
}
