// Says why a comparison came out as it did: from the ledger's entry that moved most down to the smallest part
// of the program that explains it.
#pragma once

#include "converters/compare/compare.h"
#include "converters/findings/finding.h"

// Empty if nothing changed beyond noise. kernel_names may be NULL.
struct tp_finding_list tp_explain_steps(const struct tp_workload *workload, const struct tp_step_change *step,
                                        size_t after, struct tp_kernel_set *kernel_names);
// The same for any comparison. Where kernels are judged, before is the run to set beside the new one.
struct tp_finding_list tp_explain(const struct tp_workload *workload, const struct tp_comparison *comparison,
                                  size_t before, size_t after, struct tp_kernel_set *kernel_names);
