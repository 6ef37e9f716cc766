// Says which operators two runs call more or less often, and which got another back end.
#pragma once

#include "converters/compare/hotspot.h"
#include "converters/findings/explanation.h"

// Adds details to the finding, for the operators that matter among these costs by that measure.
void tp_describe_operator_changes(struct tp_diff_finding *finding, const struct tp_costs *costs,
                                  double direction, enum tp_hotspot_measure measure);
