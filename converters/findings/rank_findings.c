// Finds the rank for which the others wait longer in the slower run.
#include "converters/findings/explanation.h"
#include "converters/query/lateness.h"

// A rank's step without its communication, on the workload's scale.
static double own_ns(const struct tp_workload_run *run, const struct tp_member *member)
{
    return (member->step_ns - member->communication_ns) * run->steps.scale;
}

// By rank, each a struct tp_member.
static struct tp_map ranks_with_ledgers(const struct tp_workload_run *run)
{
    struct tp_map ranks = {0};
    TP_EACH(process, run->summary.processes) {
        struct tp_member member = tp_measure_member(*process);
        const int32_t *rank = &(*process)->header->rank;
        if (member.step_ns > 0)
            *(struct tp_member *)tp_map_value(&ranks, rank, sizeof *rank, sizeof member) = member;
    }
    return ranks;
}

void tp_find_late_rank(struct tp_explanation *explanation, double effect_ns)
{
    bool got_slower = explanation->direction > 0;
    enum tp_side slower = tp_slower_side(explanation);
    const struct tp_workload_run *slow = explanation->runs[slower], *fast = explanation->runs[!slower];
    double share = fmin(TP_LATE_SHARE, explanation->least_ns / tp_step_ns(slow));
    TP_SCOPED(tp_lateness) lateness = tp_find_lateness(&slow->summary, share);
    TP_SCOPED(tp_map) fast_ranks = ranks_with_ledgers(fast);
    TP_EACH(each, lateness.late) {
        const struct tp_member *late = *each;
        const Tpagent__Header *header = late->process->header;
        const struct tp_member *twin = tp_map_get(&fast_ranks, &header->rank, sizeof header->rank);
        const struct tp_member *peers_twin =
            tp_map_get(&fast_ranks, &late->peer->process->header->rank, sizeof header->rank);
        if (!twin || !peers_twin)
            continue;
        double slow_ns = own_ns(slow, late), fast_ns = own_ns(fast, twin);
        double peers_change_ns = own_ns(slow, late->peer) - own_ns(fast, peers_twin);
        // It may be as late in both runs, or all ranks may have changed alike.
        if (slow_ns - fast_ns <= fmax(fabs(effect_ns) / 2, peers_change_ns + explanation->least_ns))
            continue;
        explanation->processes[slower] = late->process;
        explanation->processes[!slower] = twin->process;
        double before_ns = got_slower ? fast_ns : slow_ns, after_ns = got_slower ? slow_ns : fast_ns;
        const char *title = tp_text("The other ranks wait %s for rank %d on %s. Its own part of a step: %s",
                                    got_slower ? "longer" : "less", header->rank,
                                    tp_quoted(explanation->processes[TP_AFTER]->header->host),
                                    tp_durations_phrase(before_ns, after_ns));
        tp_add_finding(explanation, TP_ENTRY_COMMUNICATION, title, before_ns, after_ns);
        return;
    }
}
