// When one GPU was busy: the union of intervals that arrive late and out of order, in bounded memory.
// A zeroed tp_timeline is empty.
//
// Once it is full, the intervals in its middle are fused across all but the longest gaps. A record that then
// lands inside a fused stretch can only be placed approximately, and adds to uncertain_ns.
#pragma once

#include "converters/profile/summary.h"
#include "converters/profile/tally.h"

struct tp_stretch {
    uint64_t start_ns;
    uint64_t end_ns;
    // Within it, the time with nothing running, and the part of that during which recording was on.
    uint64_t empty_ns;
    uint64_t idle_ns;
    // The row of its first kernel. NULL if it has only transfers.
    const struct tp_tally_row *first;
};

struct tp_stretches {
    struct tp_stretch *items;
    size_t count;
    size_t capacity;
};

struct tp_timeline {
    // Disjoint and in order.
    struct tp_stretches placed;
    // Those that began before the last placed one.
    struct tp_stretches late;
    // When recording came back on, in order. A gap around such a time was not observed.
    uint64_t *resumes;
    size_t resume_count;
    size_t resume_capacity;
    uint64_t uncertain_ns;
};

void tp_timeline_release(struct tp_timeline *timeline);
void tp_timeline_add(struct tp_timeline *timeline, struct tp_stretch stretch);
// Times that are not after the last one given are ignored.
void tp_timeline_resume(struct tp_timeline *timeline, uint64_t time_ns);
// Adds all of other. Rows that were merged into another tally are replaced by their rows there.
void tp_timeline_merge(struct tp_timeline *timeline, struct tp_timeline *other);
// Sets busy_ns, idle_ns, uncertain_ns and the gaps, whose starts count from origin_ns.
void tp_timeline_measure(struct tp_timeline *timeline, uint64_t origin_ns, struct tp_activity *activity);
