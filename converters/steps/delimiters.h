// Finds the launches that delimit a program's steps, in a settled sample. Callable from any thread.
#pragma once

#include "converters/steps/launch_sample.h"
#include "converters/steps/periods.h"

// A step begins with the first launch of opener after one of closer. The two may be the same key.
struct tp_delimiters {
    Tpagent__StepSource source;
    const struct tp_launch_key *opener;
    const struct tp_launch_key *closer;
    // Where one line launches on each of several GPUs in turn, only every so-manyth such launch begins a
    // step.
    unsigned stride;
};

// Its source is STEP_SOURCE_NONE if the sample has no steps. preparations is as in cycles.h.
struct tp_delimiters tp_find_delimiters(const struct tp_launch_sample *sample,
                                        const struct tp_periods *preparations);
// Whether that many steps of an optimizer, between those times, are what the program goes on to do. They are
// not where a few eager ones precede the replays of a graph that holds the optimizer.
bool tp_optimizer_leads(const struct tp_launch_sample *sample, uint64_t steps, uint64_t first_ns,
                        uint64_t last_ns);
