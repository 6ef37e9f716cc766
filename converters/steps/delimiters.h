// Finds where in a loop's round of points one turn ends and the next begins.
#pragma once

#include "converters/steps/loop_tree.h"

// Gives the loop's points their roles, and returns how many turns make a step. is_whole says that the tree's
// events reach to the end of the program. Waits for work must have their roles already.
uint32_t tp_delimit(struct tp_loop_tree *tree, const struct tp_loop *loop, uint8_t kind, bool is_whole);
