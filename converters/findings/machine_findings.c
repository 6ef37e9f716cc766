// Findings about the GPU itself: a lower clock, or other processes on it.
#include "converters/findings/explanation.h"

// Of the change, which the GPU's state must be able to explain.
#define LEAST_EXPLAINED 0.5
// Work that differs by less is the same.
#define SAME_WORK 0.03

// Whether the new run's time is in launches that the old one made too, as compiled, shaped and as often.
static bool does_same_work(const struct tp_workload_run *before, const struct tp_workload_run *after,
                           unsigned stages)
{
    uint64_t by = TP_BY(kernel) | TP_BY(build) | TP_BY(shape) | TP_BY(scalars);
    TP_SCOPED(tp_table) old = tp_query(&before->summary, TP_KERNEL_ROWS, by, stages);
    TP_SCOPED(tp_table) now = tp_query(&after->summary, TP_KERNEL_ROWS, by, stages);
    double new_ns = 0;
    TP_EACH(row, now.rows)
        new_ns += tp_table_find(&old, &row->key) ? 0 : row->sum.ns;
    return new_ns <= SAME_WORK * tp_table_total(&now).ns &&
           fabs(after->total.count / before->total.count - 1) <= SAME_WORK;
}

// The change in the time that work takes once the host has launched it. Whether kernels overlap is the
// program's doing.
static double device_effect_ns(const struct tp_explanation *explanation, double effect_ns)
{
    double ns[TP_SIDES], hidden_ns[TP_SIDES] = {0};
    bool knows_overlap = true;
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        const struct tp_step_profile *profile = explanation->profiles[side];
        if (!profile || !profile->has_ledger)
            return explanation->unit == TP_PER_UNIT_OF_WORK ? effect_ns : 0;
        ns[side] = (profile->ns[TP_ENTRY_COMPUTE] + tp_profile_cause_ns(profile, TP_CAUSE_LAUNCH_LATENCY)) *
                   explanation->runs[side]->steps.scale;
        knows_overlap &= profile->overlaps.rows.count > 0;
        TP_EACH(row, profile->overlaps.rows)
            if (row->key.cause == TP_CAUSE_COMPUTE)
                hidden_ns[side] += row->sum.hidden_ns * explanation->runs[side]->steps.scale;
    }
    return ns[TP_AFTER] - ns[TP_BEFORE] + (knows_overlap ? hidden_ns[TP_AFTER] - hidden_ns[TP_BEFORE] : 0);
}

static const char *clock_phrase(const struct tp_gpu_state *before, const struct tp_gpu_state *after,
                                enum tp_gauge_kind clock, bool is_lower)
{
    struct tp_buffer phrase = {0};
    tp_buffer_printf(&phrase, "The GPU's %sclock is %s: %.0f MHz -> %.0f MHz",
                     clock == TP_GAUGE_CLOCK_MHZ ? "" : "memory ", is_lower ? "lower" : "higher",
                     tp_gauge_mean(before, clock), tp_gauge_mean(after, clock));
    if (is_lower)
        tp_say_clock_reasons(&phrase, ", held back by ", after);
    return tp_buffer_temporary(&phrase);
}

bool tp_find_machine_changes(struct tp_explanation *explanation, double effect_ns, double compute_ns)
{
    const struct tp_workload_run *const *runs = explanation->runs;
    const struct tp_gpu_state *states[] = {&runs[TP_BEFORE]->gpu_state, &runs[TP_AFTER]->gpu_state};
    enum tp_side slow = tp_slower_side(explanation);
    double least_ns = LEAST_EXPLAINED * fabs(effect_ns);
    if (explanation->direction * device_effect_ns(explanation, effect_ns) <= least_ns)
        return false;
    bool same = does_same_work(runs[TP_BEFORE], runs[TP_AFTER], explanation->workload->phases);
    enum tp_gauge_kind clock;
    const char *title;
    if (tp_clock_slowdown(states[!slow], states[slow], &clock) * compute_ns >= least_ns) {
        title = clock_phrase(states[TP_BEFORE], states[TP_AFTER], clock, slow == TP_AFTER);
    } else if (same && tp_has_more_company(states[!slow], states[slow])) {
        // Another process may only hold memory, so any change in the work is the better explanation.
        title =
            tp_text("The GPU is %s. Other processes on it: %s", slow == TP_AFTER ? "shared" : "less shared",
                    tp_counts_phrase(tp_gauge_mean(states[TP_BEFORE], TP_GAUGE_OTHER_PROCESSES),
                                     tp_gauge_mean(states[TP_AFTER], TP_GAUGE_OTHER_PROCESSES)));
    } else {
        return false;
    }
    struct tp_finding *finding = tp_add_finding(explanation, TP_ENTRY_COMPUTE, title, NAN, NAN);
    if (same)
        tp_add_detail(
            finding,
            "the program ran the same kernels on the same shapes, so this is the machine and not the commit");
    return same;
}
