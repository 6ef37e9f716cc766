// The rules that explain a difference of two runs, and what they share. explain.c says when each is asked.
#pragma once

#include "converters/compare/hotspot.h"
#include "converters/findings/finding.h"

struct tp_explanation {
    const struct tp_workload *workload;
    const struct tp_workload_run *runs[TP_SIDES];
    // Of the whole runs, or of the one process that is looked at in each.
    const struct tp_step_profile *profiles[TP_SIDES];
    struct tp_process_summary *processes[TP_SIDES];
    enum tp_row_unit unit;
    // 1 to explain what got slower, -1 for what got faster.
    double direction;
    // Parts of the change below this are not worth a finding.
    double least_ns;
    struct tp_kernel_set *kernel_names;
    struct tp_finding_list findings;
};

static inline enum tp_side tp_slower_side(const struct tp_explanation *explanation)
{
    return explanation->direction > 0 ? TP_AFTER : TP_BEFORE;
}

// How far an entry moved in the direction of the change.
static inline double tp_growth_ns(const struct tp_explanation *explanation, enum tp_entry entry)
{
    double ns[TP_SIDES];
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        ns[side] = explanation->profiles[side]->ns[entry] * explanation->runs[side]->steps.scale;
    return explanation->direction * (ns[TP_AFTER] - ns[TP_BEFORE]);
}

// Whether a count of things in a step, such as launches, moved in that direction by more than chance.
bool tp_count_moved(const struct tp_explanation *explanation, double before, double after);

// The finding's address holds until the next is added.
static inline struct tp_finding *tp_add_finding(struct tp_explanation *explanation, enum tp_entry entry,
                                                const char *title, double before_ns, double ns)
{
    struct tp_finding *finding = TP_APPEND(explanation->findings.list);
    *finding = (struct tp_finding){.entry = entry, .title = title, .before_ns = before_ns, .ns = ns};
    return finding;
}

// Where kernels took more or less time, by effect_ns in all, and what changed there. Returns the change of
// the kernels that no finding names.
double tp_find_compute_changes(struct tp_explanation *explanation, double effect_ns);
// Whether only one of the runs recomputes its forward pass.
void tp_find_recomputation(struct tp_explanation *explanation);
// Which causes and lines made an entry other than compute grow or shrink. This and the next need steps.
void tp_find_ledger_changes(struct tp_explanation *explanation, enum tp_entry entry);
// Whether work left CUDA graphs, or entered them.
void tp_find_graph_changes(struct tp_explanation *explanation);
// Whether the code is compiled in only one run, or a step enters more or fewer regions, and from which line.
void tp_find_compilation_changes(struct tp_explanation *explanation);
// Whether less or more of an entry's work, which is not idle time, is hidden behind other work. Returns what
// that does to the entry.
double tp_find_lost_overlap(struct tp_explanation *explanation, enum tp_entry entry);
// Whether a rank that is late in the slower run makes the others wait. If so, sets processes to that rank's.
void tp_find_late_rank(struct tp_explanation *explanation, double effect_ns);
// Whether the GPU's state explains most of effect_ns. compute_ns is the old run's. Returns true if, besides,
// the program asked for the same work, so that no cause need be sought in it.
bool tp_find_machine_changes(struct tp_explanation *explanation, double effect_ns, double compute_ns);
// Whether a setting that differs can explain a good part of effect_ns.
void tp_find_setting_changes(struct tp_explanation *explanation, double effect_ns);

// These add details to a finding. Where the added or saved launches are:
void tp_describe_launch_changes(struct tp_finding *finding, const struct tp_explanation *explanation);
// How the inputs of the same operators at the same places differ, in size, type or layout:
void tp_describe_input_changes(struct tp_finding *finding, const struct tp_cost_pair *costs,
                               double direction);
// Which operators are called more or less often, and which got another back end:
void tp_describe_operator_changes(struct tp_finding *finding, const struct tp_cost_pair *costs,
                                  double direction, enum tp_cost_measure measure);
// What became of the kernels:
void tp_describe_kernel_changes(struct tp_finding *finding, const struct tp_cost_pair *costs,
                                const struct tp_explanation *explanation);
