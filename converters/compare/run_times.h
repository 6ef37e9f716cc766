// What a verdict needs of one run's steps. It is small, since a history compares each run with many others.
#pragma once

#include "converters/compare/timing.h"
#include "converters/query/load_fit.h"
#include "converters/query/step_profile.h"

// How the main loop's steps are divided, to match those of two runs.
enum tp_division {
    TP_UNDIVIDED,
    // Only a server's loop has several kinds. The last two go by kind too.
    TP_BY_STEP_KIND,
    TP_BY_MARKED_SIZE,
    TP_BY_THREAD_BLOCKS,
    TP_DIVISIONS,
};

struct tp_step_group {
    // NULL unless it is a server's.
    const char *kind;
    // Grows by 1 with each doubling of the requests. 0 unless marks divide the steps, and give those.
    uint64_t requests;
    uint64_t size;
    // That of the next step, where it matters.
    uint64_t next_size;
    // Of one GPU.
    double count;
    // The mean of the marks' samples, else of their tokens, else of their requests.
    double units;
    struct tp_timing mean;
    // Only in a server.
    struct tp_stats durations;
};

// By kind, requests, size and next size.
typedef TP_ARRAY(struct tp_step_group) tp_step_groups;

// Empty when zeroed.
struct tp_run_times {
    tp_step_groups groups[TP_DIVISIONS];
    struct tp_load_figures load;
    bool serves;
    bool trains;
    // The agent's cost was measured, or the timed steps had none.
    bool knows_own_cost;
    // The mean thread blocks of a step, to within a class. 0 if they are not known.
    double blocks;
    // For each step of the main loop, and for each time that it was left for another. The first is not known
    // in a summary of version 1.
    bool has_between;
    struct tp_timing between;
    struct tp_timing series;
    // The compute after the last step, beyond that of the one step which the run's end cut off.
    double after_ns;
    // For each step: how long launched work waited for a GPU that ran nothing of this process.
    double waiting_ns;
    // And how long the GPU waited for a host that was held up all over its code, and for the program's own
    // ways to do that, such as garbage collection.
    double interrupted_ns;
    double own_interruptions_ns;
    // The mean of each frequent pause of the host, by rising key.
    TP_ARRAY(struct tp_pause {
        uint64_t key;
        double ns;
    })
    pauses;
};

// The profile is the summary's main loop, and has steps.
struct tp_run_times tp_run_times_of(const struct tp_summary *summary, const struct tp_step_profile *profile);
void tp_run_times_release(struct tp_run_times *times);
