// Separates loops in a row that look like one, since they all come to the same call.
#pragma once

#include "converters/steps/loop_tree.h"

// Sets is_shared of the calls that alone tie one loop to the next, such as a harness's wait. Returns whether
// there are any, in which case the tree must be grown anew.
bool tp_find_shared_calls(struct tp_loop_tree *tree);
