// Tells a server's waits for requests from a pipeline's waits for its own input.
#pragma once

#include "converters/steps/loop_tree.h"

// Whether such waits take about as long each time, and so are for a slow stage. Sorts them.
bool tp_waits_are_steady(uint64_t *lengths_ns, size_t count);
// Sets role.no_work of the points at which threads were blocked after that time. In a pool, all are for work.
void tp_find_waits_for_work(const struct tp_loop_tree *tree, bool is_pool, uint64_t from_ns);
