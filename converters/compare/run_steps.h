// Puts the steps of a workload's runs on one scale, so that runs of different lengths can be compared.
#pragma once

#include "converters/compare/workload.h"

// Call once after tp_workload_match, unless kernels alone are to be judged. Fills each run's steps, and where
// there is no work label scales its kernels' figures to as many steps as the newest run has.
void tp_measure_steps(struct tp_workload *workload);
// Call after that. Makes the kernels' figures those of one step of one process, if every sound run has steps
// and no work label.
void tp_scale_kernels_to_step(struct tp_workload *workload);
// Sums the rows of one of the run's processes, or with NULL of all. by_step makes them those of one step of
// one process on the workload's scale, and otherwise they are for a unit of work. The caller releases the
// table.
struct tp_table tp_scaled_rows(const struct tp_workload_run *run, const struct tp_process_summary *only,
                               enum tp_breakdown breakdown, uint64_t dimensions, unsigned stages,
                               bool by_step);
// Fills order with the entries that either run's ledger has, by falling size of change. Returns their number.
size_t tp_entries_by_change(const struct tp_workload_run *before, const struct tp_workload_run *after,
                            enum tp_entry order[TP_ENTRIES]);

// These three are on the workload's scale. The first is how many steps the steady kernel rows hold.
static inline double tp_covered_steps(const struct tp_workload_run *run)
{
    return run->steps.covered / run->steps.scale;
}

static inline double tp_step_ns(const struct tp_workload_run *run)
{
    return run->steps.profile.mean_ns * run->steps.scale;
}

static inline double tp_entry_ns(const struct tp_workload_run *run, enum tp_entry entry)
{
    return run->steps.profile.ns[entry] * run->steps.scale;
}
