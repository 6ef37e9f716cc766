// Lists steps as they are found, in bounded memory. Zeroed but for omissions, a list is empty. One thread at
// a time.
#pragma once

#include "converters/trace/events.h"

enum {
    // What lasts longer is part of the job, as a first epoch from cold storage is. Warm-up is told from these
    // steps, so a sample has them all.
    TP_MOST_WARM_UP_STEPS = 1000,
};

// Steps whose marks the agent left out. Steps are counted here as common/step_count.h does.
struct tp_omission {
    uint64_t start_ns;
    uint64_t end_ns;
    // The usual ones, and the slow ones.
    uint32_t steps[2];
    // Those before it whose marks are there.
    uint64_t marked_before;
};

struct tp_omissions {
    TP_ARRAY(struct tp_omission) list;
    // When the steps ended that the agent took for slow. It omits those only as a last resort.
    struct tp_periods slow_ends;
};

struct tp_step_list {
    // Set by the caller, who adds to them by time.
    const struct tp_omissions *omissions;
    // Of a step, no flag is set yet, but favoured marks every long one.
    struct tp_steps steps;
    // Those that ended, listed or not.
    uint64_t count;
    uint64_t first_ns;
    // The last boundary, or the end of the last step.
    uint64_t last_ns;
    // Those of them that were not omitted, and their time.
    uint64_t added;
    uint64_t total_ns;
    // How many omissions are counted, and how many usual and slow steps of theirs no step stands for yet.
    size_t past_omissions;
    uint64_t omitted[2];
    // How many more usual steps are to share those.
    uint32_t sharers;
    // Of the agent's steps, those that make no whole one of ours yet.
    uint64_t omitted_pieces;
    // For each kind: usual steps, then long ones. They are drawn apart, so that rare steps are all listed.
    struct tp_step_draw {
        // One step in 2 to this power is listed.
        unsigned thinning;
        size_t listed;
        // Steps that the next listed one will stand for.
        uint32_t unlisted;
    } draws[2 * TP_MAX_STEP_KINDS];
};

// The number of the kind with that name, which is copied to memory if it is new.
uint8_t tp_step_list_kind(struct tp_step_list *list, struct tp_arena *memory, const char *name);
// Takes a step's times, thread, kind and load. One that overlaps the step before it is left out.
void tp_step_list_add(struct tp_step_list *list, struct tp_step step);
// For a step of another thread that begins before the last has ended.
void tp_step_list_add_overlapping(struct tp_step_list *list, struct tp_step step);
// Ends the step that began at the last boundary, and begins another.
void tp_step_list_cut(struct tp_step_list *list, uint64_t time_ns);
// Empties the list. The caller owns the result.
struct tp_steps tp_step_list_take(struct tp_step_list *list);
void tp_step_list_release(struct tp_step_list *list);
