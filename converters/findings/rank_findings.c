#include "converters/findings/rank_findings.h"

#include "converters/compare/cost.h"
#include "converters/util/median.h"

#include <math.h>

struct rank {
    struct tp_process_summary *processes[TP_SIDES];
    // Its step without communication.
    double own_ns[TP_SIDES];
};

// From rank numbers to struct rank.
static struct tp_map ranks_of(const struct tp_explanation *explanation)
{
    struct tp_map ranks = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        const struct tp_workload_run *run = explanation->runs[side];
        for (size_t i = 0; i < run->summary.processes.count; i++) {
            struct tp_process_summary **process = &run->summary.processes.items[i];
            struct tp_step_profile profile = tp_process_steps(run->summary.names, process);
            if (profile.has_steps && profile.has_ledger && profile.steady_steps &&
                (*process)->header->rank >= 0) {
                struct tp_map_entry *entry = tp_map_put(&ranks, &(*process)->header->rank, sizeof(int32_t));
                struct rank *rank = entry->value = entry->value ? entry->value : tp_alloc(1, sizeof *rank);
                rank->processes[side] = *process;
                rank->own_ns[side] =
                    (profile.mean_ns - profile.ns[TP_ENTRY_COMMUNICATION]) * run->steps.scale;
            }
            tp_step_profile_release(&profile);
        }
    }
    return ranks;
}

// A collective runs until the last rank arrives, so one rank's delay shows as communication on all the
// others. Returns that rank, or one without processes if no rank stands out.
static struct rank late_rank(const struct tp_explanation *explanation, double effect_ns)
{
    struct tp_map ranks = ranks_of(explanation);
    TP_ARRAY(double) growths = {0};
    struct rank latest = {0};
    double most_ns = fabs(effect_ns) / 2;
    for (size_t i = 0; i < ranks.entries.count; i++) {
        const struct rank *rank = ranks.entries.items[i].value;
        if (!rank->processes[TP_BEFORE] || !rank->processes[TP_AFTER])
            continue;
        double growth_ns = explanation->direction * (rank->own_ns[TP_AFTER] - rank->own_ns[TP_BEFORE]);
        TP_PUSH(growths, growth_ns);
        latest = growth_ns > most_ns ? *rank : latest;
        most_ns = fmax(most_ns, growth_ns);
    }
    // With two ranks, the median is half way to the late one.
    if (growths.count < 2 || tp_median(growths.items, growths.count) > 0.7 * most_ns)
        latest = (struct rank){0};
    free(growths.items);
    tp_map_free(&ranks, free);
    return latest;
}

bool tp_find_late_rank(struct tp_explanation *explanation, double effect_ns,
                       struct tp_process_summary *processes[TP_SIDES])
{
    struct rank rank = late_rank(explanation, effect_ns);
    if (!rank.processes[TP_AFTER])
        return false;
    const Tpagent__Header *header = rank.processes[TP_AFTER]->header;
    struct tp_buffer title = {0};
    tp_buffer_printf(&title, "The other ranks wait %s for rank %d on ",
                     explanation->direction > 0 ? "longer" : "less", header->rank);
    tp_quote(&title, header->host);
    tp_buffer_text(&title, ". Its own part of a step: ");
    tp_say_durations(&title, rank.own_ns[TP_BEFORE], rank.own_ns[TP_AFTER]);
    tp_add_finding(explanation, TP_ENTRY_COMMUNICATION, &title, rank.own_ns[TP_BEFORE],
                   rank.own_ns[TP_AFTER]);
    memcpy(processes, rank.processes, sizeof rank.processes);
    return true;
}
