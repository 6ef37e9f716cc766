// Says why a rank is late, by setting its ledger beside its peer's: by kernel where its compute grew most,
// and else by cause.
#include "converters/findings/profile_findings.h"

#include "converters/findings/cause_text.h"

enum {
    KERNEL_NAME_WIDTH = 60,
};

// The late rank or its peer.
struct side {
    struct tp_summary alone;
    struct tp_step_profile steps;
};

// The key under which the late rank spends most beyond its peer, or NULL. Leaves the differences in late.
static const struct tp_key *largest_excess(struct tp_table *late, const struct tp_table *peer)
{
    tp_table_subtract(late, peer);
    tp_table_sort(late);
    return late->rows.count && late->rows.items[0].sum.ns > 0 ? &late->rows.items[0].key : NULL;
}

// Both ranks wait at the same lines, so idle time after a wait goes to the code that follows it. Brief
// gaps add up only where a rank waits very often, so they stay with the wait.
static struct tp_key between_ranks(struct tp_key cause)
{
    if (cause.brief)
        return tp_wait_alone(cause);
    if (cause.cause == TP_CAUSE_WAIT && cause.other)
        cause = tp_code_after_wait(cause);
    if (cause.cause == TP_CAUSE_HOST_CODE && !cause.inferred)
        cause.other = NULL;
    return cause;
}

static struct tp_key by_cause(struct tp_names *names, const struct tp_row *cost)
{
    struct tp_key key = tp_cause_identity(names, between_ranks(cost->key));
    // One gap's code has two rows, of which only one may know the launch before the gap.
    key.other = key.cause == TP_CAUSE_HOST_CODE ? NULL : key.other;
    return key;
}

static struct tp_table own_costs(const struct side *side)
{
    struct tp_table costs = tp_table_group(&side->steps.costs, side->alone.names, by_cause);
    TP_EACH(row, costs.rows)
        if (row->key.cause == TP_CAUSE_COMMUNICATION)
            row->sum.ns = 0;
    return costs;
}

static struct tp_finding explain_costs(const struct side *late, const struct side *peer)
{
    TP_SCOPED(tp_table) costs = own_costs(late);
    TP_SCOPED(tp_table) usual = own_costs(peer);
    const struct tp_key *top = largest_excess(&costs, &usual);
    // Its largest row has the whole stacks.
    const struct tp_row *example = NULL;
    TP_EACH(cost, late->steps.costs.rows) {
        struct tp_key key = by_cause(late->alone.names, cost);
        if (top && !example && tp_key_order(&key, top) == 0)
            example = cost;
    }
    struct tp_key cause = example ? between_ranks(example->key) : (struct tp_key){0};
    double share = example ? tp_step_share(&late->steps, example) : NAN;
    const char *title = tp_text("%s%s", tp_quoted(tp_cause_text(&cause)), tp_some_steps_text(share));
    return (struct tp_finding){.kind = tp_cause_names[cause.cause], .title = title, .stack = cause.stack};
}

// The compute kernels of a step, by name, shape and the user's line.
static struct tp_table step_kernels(const struct side *side)
{
    TP_SCOPED(tp_table)
    rows = tp_query_kind(&side->alone, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(shape) | TP_BY(stack), NULL);
    // The rows hold more than the ledger's steps, so their runs tell how many they amount to.
    struct tp_table kernels = {.steps = fmax(tp_table_observed(&rows).count, 1) / side->steps.runs};
    TP_EACH(row, rows.rows) {
        row->key.stack = tp_user_path(side->alone.names, row->key.stack);
        row->sum = tp_observed_measures(&row->stats);
        if (!tp_is_communication_kernel(row->key.kernel))
            tp_table_add(&kernels, &row->key, row);
    }
    tp_table_per_step(&kernels);
    return kernels;
}

// The part of the late rank's excess that is due to equal launches taking longer.
static double slower_ns(const struct tp_table *late, struct tp_table *peer)
{
    double ns = 0;
    TP_EACH(row, late->rows) {
        const struct tp_row *usual = tp_table_find(peer, &row->key);
        if (usual)
            ns += fmin(row->sum.count, usual->sum.count) *
                  (tp_stats_mean(&row->stats) - tp_stats_mean(&usual->stats));
    }
    return ns;
}

// Without a kind if the state of the GPU does not explain the slowdown.
static struct tp_finding explain_by_gpu(const struct side *late, const struct side *peer, double slowdown)
{
    struct tp_gpu_state slow = tp_gpu_state_of(&late->alone), usual = tp_gpu_state_of(&peer->alone);
    enum tp_gauge_kind clock;
    if (tp_clock_slowdown(&usual, &slow, &clock) >= slowdown / 2) {
        struct tp_buffer title = {0};
        tp_buffer_printf(&title, "its GPU's %sclock is %.0f MHz against %.0f MHz",
                         clock == TP_GAUGE_CLOCK_MHZ ? "" : "memory ", tp_gauge_mean(&slow, clock),
                         tp_gauge_mean(&usual, clock));
        tp_say_clock_reasons(&title, ", held back by ", &slow);
        return (struct tp_finding){"clock", .title = tp_buffer_temporary(&title)};
    }
    if (tp_has_more_company(&usual, &slow))
        return (struct tp_finding){"shared_gpu",
                                   .title = "its kernels are slower, and another process is on its GPU"};
    return (struct tp_finding){0};
}

static struct tp_finding explain_compute(const struct side *late, const struct side *peer, double excess_ns)
{
    TP_SCOPED(tp_table) kernels = step_kernels(late);
    TP_SCOPED(tp_table) usual = step_kernels(peer);
    struct tp_finding finding = {"more_work", .title = "it has more work"};
    double slower = slower_ns(&kernels, &usual);
    if (slower >= excess_ns / 2) {
        double slowdown = slower / fmax(peer->steps.ns[TP_ENTRY_COMPUTE], 1);
        finding = explain_by_gpu(late, peer, slowdown);
        if (finding.kind)
            return finding;
        finding.kind = "slower_kernels";
        finding.title = tp_text("the same kernels take %s longer", tp_share_figure(slowdown, 1).text);
    }
    const struct tp_key *top = largest_excess(&kernels, &usual);
    if (top) {
        TP_FREED char *name = tp_unique_kernel_name(NULL, top->kernel, KERNEL_NAME_WIDTH);
        TP_FREED char *place = tp_place_text(top->stack, 2);
        finding.stack = top->stack;
        finding.title = tp_text("%s, above all %s%s", finding.title, tp_quoted(name),
                                place[0] ? tp_text(" in %s", tp_quoted(place)) : "");
    }
    return finding;
}

struct tp_finding tp_explain_lateness(struct tp_names *names, const struct tp_member *rank)
{
    struct tp_process_summary *process = rank->process, *peer_process = rank->peer->process;
    struct side late = {tp_summary_of(names, &process), tp_process_steps(names, &process)};
    struct side peer = {tp_summary_of(names, &peer_process), tp_process_steps(names, &peer_process)};
    double excess_ns[TP_ENTRIES];
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        excess_ns[entry] = late.steps.ns[entry] - peer.steps.ns[entry];
    struct tp_finding finding =
        excess_ns[TP_ENTRY_COMPUTE] > excess_ns[TP_ENTRY_COPY] + excess_ns[TP_ENTRY_IDLE]
            ? explain_compute(&late, &peer, excess_ns[TP_ENTRY_COMPUTE])
            : explain_costs(&late, &peer);
    finding.entry = TP_ENTRY_COMMUNICATION;
    finding.ns = rank->held_ns;
    finding.title =
        tp_text("rank %d on %s holds the others for %s a step: %s", process->header->rank,
                tp_quoted(process->header->host), tp_duration_figure(rank->held_ns).text, finding.title);
    tp_step_profile_release(&late.steps);
    tp_step_profile_release(&peer.steps);
    return finding;
}
