// What an export must know of all runs before it writes one: the kernels' names, and the lines that are ways
// in.
#pragma once

#include "converters/trace/join.h"

// Finds the steps, and then reads the runs once. Adds their kernels' names as keys to kernels, which may be
// NULL.
void tp_take_first_look(struct tp_trace *trace, struct tp_map *kernels);
