// A cycle is a key of a settled sample that recurs at regular intervals, and each interval is a round of it.
// Intervals are measured in kernel runs and not in time, so that a stall on the host, which is what one is
// looking for, does not change the answer.
#pragma once

#include "converters/steps/launch_sample.h"
#include "converters/trace/periods.h"

// Ascending positions in the sample's launches.
struct tp_positions {
    uint32_t *at;
    size_t count;
};

struct tp_cycle {
    const struct tp_launch_key *key;
    struct tp_positions positions;
    // The key comes in bursts, and these are the first launch of each.
    bool bursts;
    // The median interval.
    uint64_t usual_runs;
    // GPU time since the sample began: at the first launch, and one interval after the last.
    double from_ns;
    double to_ns;
    // The GPU time within the intervals of about the usual length, and its share of that within all.
    double usual_ns;
    double usual_share;
};

struct tp_cycles {
    const struct tp_launch_sample *sample;
    // By a key's index.
    struct tp_positions *launches;
    TP_ARRAY(struct tp_cycle) regular;
    struct tp_arena memory;
};

struct tp_cycles tp_find_cycles(const struct tp_launch_sample *sample);
void tp_cycles_release(struct tp_cycles *cycles);
// Measures any two or more positions. Returns whether they are regular.
bool tp_measure_cycle(const struct tp_launch_sample *sample, struct tp_cycle *cycle);

// loops.c decides which of the levels at which a program repeats itself is the step. It returns one of
// cycles->regular, which it reorders, or NULL if no loop holds most of the GPU time. preparations are the
// times at which the program loaded, autotuned or captured.
const struct tp_cycle *tp_choose_step_cycle(struct tp_cycles *cycles, const struct tp_periods *preparations);

// A step begins with the first launch of opener after one of closer. The two may be the same key.
struct tp_delimiters {
    Tpagent__StepSource source;
    const struct tp_launch_key *opener;
    const struct tp_launch_key *closer;
    // Where one line launches on each of several GPUs in turn, only every so-manyth such launch begins a
    // step.
    unsigned stride;
};

// delimiters.c finds them. Their source is STEP_SOURCE_NONE if the sample has no steps.
struct tp_delimiters tp_find_delimiters(const struct tp_launch_sample *sample,
                                        const struct tp_periods *preparations);
// Whether that many steps of an optimizer, between those times, are what the program goes on to do. They are
// not where a few eager ones precede the replays of a graph that holds the optimizer.
bool tp_optimizer_leads(const struct tp_launch_sample *sample, uint64_t steps, uint64_t first_ns,
                        uint64_t last_ns);
