#include "converters/findings/machine_findings.h"

#include "converters/compare/cost.h"
#include "converters/profile/gpu_state.h"
#include "converters/profile/query.h"

#include <math.h>

// Of the change, which the GPU's state must be able to explain.
#define LEAST_EXPLAINED 0.5
// Work that differs by less is the same.
#define SAME_WORK 0.03

static struct tp_gpu_state state_of(const struct tp_workload_run *run)
{
    return tp_gpu_state_of(&run->summary);
}

// Whether the new run's time is in launches that the old one made too, as compiled, shaped and as often.
static bool does_same_work(const struct tp_explanation *explanation)
{
    struct tp_table groups[TP_SIDES];
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        groups[side] = tp_query(&explanation->runs[side]->summary, TP_KERNEL_ROWS,
                                TP_BY(kernel) | TP_BY(build) | TP_BY(shape) | TP_BY(scalars),
                                explanation->workload->phases);
    struct tp_map old = {0};
    for (struct tp_row *group = groups[TP_BEFORE].rows.items;
         old.entries.count < groups[TP_BEFORE].rows.count; group++)
        tp_map_put(&old, &group->key, sizeof group->key)->value = group;
    double new_ns = 0;
    for (size_t i = 0; i < groups[TP_AFTER].rows.count; i++) {
        const struct tp_row *group = &groups[TP_AFTER].rows.items[i];
        new_ns += tp_map_get(&old, &group->key, sizeof group->key) ? 0 : group->sum.ns;
    }
    bool same = new_ns <= SAME_WORK * tp_table_total(&groups[TP_AFTER]).ns &&
                fabs(explanation->runs[TP_AFTER]->total.count / explanation->runs[TP_BEFORE]->total.count -
                     1) <= SAME_WORK;
    tp_map_release(&old);
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        tp_table_release(&groups[side]);
    return same;
}

// The change in the time that work takes once the host has launched it.
static double device_effect_ns(const struct tp_explanation *explanation, double effect_ns)
{
    double ns[TP_SIDES];
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        const struct tp_step_profile *profile = explanation->profiles[side];
        if (!profile || !profile->has_ledger)
            return explanation->by_step ? 0 : effect_ns;
        ns[side] = (profile->ns[TP_ENTRY_COMPUTE] + tp_profile_cause_ns(profile, TP_CAUSE_LAUNCH_LATENCY)) *
                   explanation->runs[side]->steps.scale;
    }
    return ns[TP_AFTER] - ns[TP_BEFORE];
}

bool tp_find_machine_changes(struct tp_explanation *explanation, double effect_ns, double compute_ns)
{
    const struct tp_gpu_state states[TP_SIDES] = {state_of(explanation->runs[TP_BEFORE]),
                                                  state_of(explanation->runs[TP_AFTER])};
    const struct tp_gpu_state *slow = &states[explanation->direction > 0],
                              *fast = &states[explanation->direction < 0];
    double least_ns = LEAST_EXPLAINED * fabs(effect_ns);
    if (explanation->direction * device_effect_ns(explanation, effect_ns) < least_ns)
        return false;
    enum tp_gauge_kind clock;
    struct tp_buffer phrase = {0};
    bool same = does_same_work(explanation);
    if (tp_clock_slowdown(fast, slow, &clock) * compute_ns >= least_ns) {
        tp_buffer_printf(&phrase, "The GPU's %sclock is %s: %.0f MHz -> %.0f MHz",
                         clock == TP_GAUGE_CLOCK_MHZ ? "" : "memory ",
                         explanation->direction > 0 ? "lower" : "higher",
                         tp_gauge_mean(&states[TP_BEFORE], clock), tp_gauge_mean(&states[TP_AFTER], clock));
        if (explanation->direction > 0)
            tp_say_clock_reasons(&phrase, ", held back by ", slow);
    } else if (same && tp_has_more_company(fast, slow)) {
        // Another process may only hold memory, so any change in the work is the better explanation.
        tp_buffer_text(&phrase, explanation->direction > 0 ? "The GPU is shared" : "The GPU is less shared");
        tp_buffer_text(&phrase, ". Other processes on it: ");
        tp_say_counts(&phrase, tp_gauge_mean(&states[TP_BEFORE], TP_GAUGE_OTHER_PROCESSES),
                      tp_gauge_mean(&states[TP_AFTER], TP_GAUGE_OTHER_PROCESSES));
    } else {
        return false;
    }
    struct tp_diff_finding *finding = tp_add_finding(explanation, TP_ENTRY_COMPUTE, &phrase, NAN, NAN);
    if (same) {
        tp_buffer_text(
            &phrase,
            "the program ran the same kernels on the same shapes, so this is the machine and not the commit");
        tp_add_detail(finding, &phrase);
    }
    return same;
}
