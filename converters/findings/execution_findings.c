// Findings about how the same work was run: compiled or not, inside CUDA graphs or not, and side by side or
// in turn.
#include "converters/findings/explanation.h"
#include "converters/query/savings.h"

// A line that only the slower run enters regions from is where the graph breaks. Else it is the one whose
// entries moved most, as the outer call has them all. May be NULL.
static const struct tp_call *line_of_regions(const struct tp_explanation *explanation)
{
    TP_SCOPED(tp_cost_pair) regions = {.names = explanation->runs[TP_AFTER]->summary.names};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        const struct tp_workload_run *run = explanation->runs[side];
        regions.sides[side] = tp_scaled_rows(run, run->steps.profile.leader, TP_REGION_ROWS, TP_BY_ALL,
                                             TP_IN_ANY_STAGE, TP_PER_STEP);
        // Groups are ordered by time, for which the entries stand in.
        TP_EACH(row, regions.sides[side].rows)
            row->sum.ns = row->sum.calls;
    }
    TP_FREED tp_cost_groups lines = tp_group_costs(&regions, tp_by_own_line, explanation->direction);
    TP_SORT_BY(line, lines, line->top[!tp_slower_side(explanation)] != NULL);
    return lines.count ? tp_user_call(tp_example(&lines.items[0])->key.stack) : NULL;
}

// A step's runs of the kernels that Inductor generated.
static double fused_runs(const struct tp_workload_run *run)
{
    TP_SCOPED(tp_table)
    kernels = tp_scaled_rows(run, NULL, TP_KERNEL_ROWS, TP_BY(kernel), TP_IN_STEADY, TP_PER_STEP);
    double count = 0;
    TP_EACH(row, kernels.rows)
        count += row->key.kernel[tp_kernel_family_length(row->key.kernel)] ? row->sum.count : 0;
    return count;
}

// Such as "the code is no longer compiled", or NULL unless nearly all of something is in one run.
static const char *compilation_phrase(double before, double after)
{
    if (fmax(before, after) < 0.5 || !(fmin(before, after) < fmax(before, after) / 10))
        return NULL;
    return after > before ? "the code is now compiled" : "the code is no longer compiled";
}

// A graph's replay enters no region, so the kernels tell where the regions do not.
void tp_find_compilation_changes(struct tp_explanation *explanation)
{
    double before = explanation->runs[TP_BEFORE]->steps.compiled_regions;
    double after = explanation->runs[TP_AFTER]->steps.compiled_regions;
    const char *what = "Compiled regions",
               *switched = before == 0 || after == 0 ? compilation_phrase(before, after) : NULL;
    if (!switched && !tp_count_moved(explanation, before, after)) {
        before = fused_runs(explanation->runs[TP_BEFORE]);
        after = fused_runs(explanation->runs[TP_AFTER]);
        what = "Kernels from torch.compile";
        switched = compilation_phrase(before, after);
        if (!switched)
            return;
    }
    const char *reason = switched ? switched : explanation->direction > 0 ? "after a new graph break" : "";
    const char *title =
        tp_concat(tp_text("%s in a step: %s", what, tp_counts_phrase(before, after)), ", as ", reason);
    struct tp_finding *finding = tp_add_finding(explanation, TP_ENTRY_IDLE, title, NAN, NAN);
    finding->stack = switched ? NULL : line_of_regions(explanation);
    if (finding->stack)
        finding->place = tp_text("entered %s", tp_quoted_line(finding->stack));
}

// Graphs spare the host its launches, so they explain only idle time. More launches beside the same graphs
// are new work.
void tp_find_graph_changes(struct tp_explanation *explanation)
{
    const struct tp_run_steps *old = &explanation->runs[TP_BEFORE]->steps,
                              *now = &explanation->runs[TP_AFTER]->steps;
    double outside[] = {old->launches - old->replays, now->launches - now->replays};
    // A graph that is cut into pieces around what cannot be captured loses few kernels, and gains replays.
    bool left_graphs =
        tp_count_moved(explanation, now->graph_runs, old->graph_runs) ||
        (old->replays > 0 && now->replays > 0 && tp_count_moved(explanation, old->replays, now->replays) &&
         !tp_count_moved(explanation, old->graph_runs, now->graph_runs));
    enum tp_side slow = tp_slower_side(explanation);
    double launching_ns = tp_profile_cause_ns(explanation->profiles[slow], TP_CAUSE_LAUNCH_RATE) *
                          explanation->runs[slow]->steps.scale;
    if (!explanation->profiles[slow]->has_ledger || !left_graphs ||
        !tp_count_moved(explanation, outside[TP_BEFORE], outside[TP_AFTER]) ||
        fmin(launching_ns * (1 - outside[!slow] / outside[slow]), tp_growth_ns(explanation, TP_ENTRY_IDLE)) <=
            explanation->least_ns)
        return;
    const char *lead = explanation->direction < 0 ? "More of the work ran inside"
                       : now->replays > 0         ? "More of the work ran outside"
                                                  : "The work ran outside";
    const char *title = tp_text("%s CUDA graphs. Kernels launched one by one in a step: %s; replays: %s",
                                lead, tp_counts_phrase(outside[TP_BEFORE], outside[TP_AFTER]),
                                tp_counts_phrase(old->replays, now->replays));
    tp_add_finding(explanation, TP_ENTRY_IDLE, title, NAN, NAN);
}

static struct tp_cost_pair overlaps_of(const struct tp_explanation *explanation, enum tp_entry entry)
{
    struct tp_cost_pair costs = {.names = explanation->runs[TP_AFTER]->summary.names};
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        TP_EACH(row, explanation->profiles[side]->overlaps.rows) {
            struct tp_measures sum = {0};
            tp_measures_add(&sum, &row->sum, explanation->runs[side]->steps.scale);
            if (row->key.cause == tp_cause_of(entry))
                tp_add_cost(&costs, side, row->key, sum);
        }
    return costs;
}

double tp_find_lost_overlap(struct tp_explanation *explanation, enum tp_entry entry)
{
    static const char *const titles[TP_ENTRY_IDLE][2] = {
        {"Kernels that overlapped now run one after another",
         "Kernels that ran one after another now overlap"},
        {"Communication no longer overlaps compute", "Communication now overlaps compute"},
        {"Copies no longer overlap compute", "Copies now overlap compute"}};
    TP_SCOPED(tp_cost_pair) costs = overlaps_of(explanation, entry);
    struct tp_cost_group sum = tp_sum_costs(&costs);
    enum tp_side slow = tp_slower_side(explanation);
    const struct tp_measures *fast = &sum.sides[!slow], *own = &sum.sides[slow];
    // Work that only takes longer has as much hidden as before, and work that shrank has less to hide.
    double lost_ns = fast->hidden_ns * fmin(own->ns / fast->ns, 1) - own->hidden_ns;
    if (!(own->ns > 0 && fast->ns > 0 && lost_ns > explanation->least_ns))
        return 0;
    const char *title =
        tp_text("%s: %s hidden in a step", titles[entry][slow == TP_BEFORE],
                tp_durations_phrase(sum.sides[TP_BEFORE].hidden_ns, sum.sides[TP_AFTER].hidden_ns));
    double effect_ns = explanation->direction * lost_ns,
           after_ns = sum.sides[TP_AFTER].ns - sum.sides[TP_AFTER].hidden_ns;
    struct tp_finding *finding = tp_add_finding(explanation, entry, title, after_ns - effect_ns, after_ns);
    if (slow == TP_AFTER && entry == TP_ENTRY_COMPUTE)
        tp_set_saving(finding, tp_saving_of_compute(costs.names, explanation->profiles[slow], lost_ns));
    TP_SORT_BY(row, costs.sides[!slow].rows, -row->sum.hidden_ns);
    finding->stack = tp_user_call(costs.sides[!slow].rows.items->key.stack);
    if (finding->stack)
        finding->place = tp_text("launched %s", tp_quoted_line(finding->stack));
    return effect_ns;
}
