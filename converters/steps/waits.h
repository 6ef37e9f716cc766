// Tells a server's waits for requests from a pipeline's waits for its own input.
#pragma once

#include "converters/steps/loop_tree.h"

// Sets role.no_work of the points at which threads were blocked after that time. In a pool, all are for work.
void tp_find_waits_for_work(const struct tp_loop_tree *tree, bool is_pool, uint64_t from_ns);
