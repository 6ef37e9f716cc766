// Findings about the time in which no compute kernel runs. Both runs must have steps.
#pragma once

#include "converters/findings/explanation.h"

// Which causes and lines made that entry of the ledger grow or shrink.
void tp_find_ledger_changes(struct tp_explanation *explanation, enum tp_entry entry);
// Whether a step enters more or fewer compiled regions, and from which line.
void tp_find_region_changes(struct tp_explanation *explanation);
