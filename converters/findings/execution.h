#pragma once
#include "converters/findings/explanation.h"
#include "converters/query/savings.h"
// Whether a count of things in a step moved in the direction of the change.
bool tp_count_moved(const struct tp_explanation *explanation, double before, double after);
// Whether less or more of an entry's work, which is not idle time, is hidden behind other work. Returns what that
// does to the entry.
double tp_find_lost_overlap(struct tp_explanation *explanation, enum tp_entry entry);
