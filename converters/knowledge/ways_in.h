// The user's lines that are only a way in to a framework, such as a call of a trainer. They are found from
// the shape of the stacks, and no framework is known by name. What one input shows holds for all that the
// command reads. Callable from any thread.
#pragma once

#include "converters/profile/summary.h"

enum tp_way_in {
    TP_NO_WAY_IN,
    // A package calls a model on that line's behalf. The program may have other such lines.
    TP_ONE_WAY_IN,
    // The whole loop runs below it, so it tells nothing apart.
    TP_ONLY_WAY_IN,
};

void tp_find_ways_in(const struct tp_process_summary *process);
// For a frame that is the user's own, or NULL.
enum tp_way_in tp_way_in_of(const struct tp_call *own);

// Until it is released, the calling thread knows only that process's ways in. What is stored for a process
// must not depend on the others that were read.
struct tp_own_ways_in {
    struct tp_map *lines;
};

struct tp_own_ways_in tp_own_ways_in_of(const struct tp_process_summary *process);
void tp_own_ways_in_release(struct tp_own_ways_in *own);
