// What costs a step the most, or the whole run if it has no steps.
#pragma once

#include "converters/findings/finding.h"
#include "converters/query/step_profile.h"

// Those that cost a notable part, the largest first. The profile must have a ledger, and be from names.
struct tp_finding_list tp_find_step_findings(struct tp_names *names, const struct tp_step_profile *steps,
                                             const struct tp_finding_list *operator_findings);
