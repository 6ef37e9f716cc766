// Sums the rows of a summary's processes by any of their dimensions. Every view starts here.
#pragma once

#include "converters/profile/summary.h"

// Sets of stages.
enum {
    TP_IN_STEADY = 1 << TP_STAGE_STEADY,
    TP_IN_WARM_UP = 1 << TP_STAGE_WARM_UP,
    TP_IN_AUTOTUNING = 1 << TP_STAGE_AUTOTUNING,
    TP_IN_ANY_STAGE = TP_IN_STEADY | TP_IN_WARM_UP | TP_IN_AUTOTUNING,
};

// Adds the process's rows in those stages, by a set of TP_BY. Operators, regions and the host's calls have no
// stages: they are those of the main loop, and come with the steps that they cover.
void tp_add_rows(struct tp_table *table, const struct tp_process_summary *process,
                 enum tp_breakdown breakdown, uint64_t dimensions, unsigned stages);
// The same over all processes, by falling observed time. The caller releases it.
struct tp_table tp_query(const struct tp_summary *summary, enum tp_breakdown breakdown, uint64_t dimensions,
                         unsigned stages);
struct tp_measures tp_kernel_total(const struct tp_summary *summary, unsigned stages);

// The same for the steady steps of one kind, as tp_is_of_kind takes it, with the steps that they cover.
void tp_add_kind_rows(struct tp_table *table, const struct tp_process_summary *process,
                      enum tp_breakdown breakdown, uint64_t dimensions, const char *kind);
struct tp_table tp_query_kind(const struct tp_summary *summary, enum tp_breakdown breakdown,
                              uint64_t dimensions, const char *kind);
// That number of steps. 0 if it is not known, as for runs that were recorded in windows.
double tp_steps_in_rows(const struct tp_process_summary *process, enum tp_breakdown breakdown,
                        const char *kind);

// A summary of that process alone, for queries. It borrows both arguments, and is not released.
static inline struct tp_summary tp_summary_of(struct tp_names *names, struct tp_process_summary **process)
{
    return (struct tp_summary){.names = names, .processes = {process, 1}};
}
