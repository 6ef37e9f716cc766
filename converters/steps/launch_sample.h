// A stretch of a process's launches, each reduced to a key, in which cycles.h looks for repetition. A zeroed
// sample is empty. It uses the slots of the segment's sites and stacks. One thread at a time.
#pragma once

#include "converters/trace/events.h"

// A kernel or a replay at one place in the program. A launch has a fine key, and may have a coarse one too,
// which is the same for all graphs and all threads.
struct tp_launch_key {
    uint32_t index;
    // The key itself if it has no coarser one.
    struct tp_launch_key *coarse;
    // Hashes of the stack, and of its part outside the model or compiled function. call is 0 without Python.
    uint64_t place;
    uint64_t call;
    // For a fine key on a stream other than the default one, its thread.
    uint32_t lane;
    uint32_t thread;
    uint64_t stream;
    // A bit for each GPU that ran it.
    uint64_t devices;
    bool replay;
    bool optimizer;
    // Several threads launch it, each on a stream of its own.
    bool concurrent;
};

struct tp_keyed_launch {
    uint64_t time_ns;
    const struct tp_launch_key *key;
    // Its own, and after tp_sample_settle those of all launches before it.
    uint64_t gpu_ns;
    uint64_t runs;
};

// The host waited for the GPU, or fetched a result. thread is 0 where it is not known.
struct tp_sampled_wait {
    // First, since waits are sorted as numbers.
    uint64_t time_ns;
    uint32_t thread;
};

struct tp_launch_sample {
    TP_ARRAY(struct tp_keyed_launch) launches;
    TP_ARRAY(struct tp_sampled_wait) waits;
    // The map owns the keys.
    TP_ARRAY(struct tp_launch_key *) keys;
    struct tp_map by_hash;
    // Set by tp_sample_settle.
    uint64_t gpu_ns;
    uint64_t runs;
    // What the slots point to. The caller resets it at the end of a segment.
    struct tp_arena segment_memory;
};

// NULL for a launch of a compiler or an autotuner, and once there are too many keys.
struct tp_launch_key *tp_sample_key(struct tp_launch_sample *sample, struct tp_site *site);
// For a replay of which only the graph is known.
struct tp_launch_key *tp_sample_graph_key(struct tp_launch_sample *sample, uint64_t graph);
// Drops the launches without runs, and puts the rest in the order of time.
void tp_sample_settle(struct tp_launch_sample *sample);
// Of a settled sample: the first launch at or after that time, and the runs of the launches before a
// position.
size_t tp_sample_position(const struct tp_launch_sample *sample, uint64_t time_ns);
uint64_t tp_sample_runs_before(const struct tp_launch_sample *sample, size_t position);
void tp_sample_release(struct tp_launch_sample *sample);
