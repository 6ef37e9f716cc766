// The loops of a sample of events. One thread at a time.
//
// A loop is a set of points that come round again. What still comes round without its rarest points is a loop
// within it, and the rest is its own. So "log in every tenth step" and "ten steps, then log" are the same two
// loops. Turns are counted in events and never in time, so that a stall does not change the tree. The tree is
// unfolded only where it is asked for.
#pragma once

#include "converters/steps/points.h"

enum {
    // What happens twice may be a trial and then the real thing. It takes this many times to make a habit.
    TP_FEWEST_TURNS = 3,
};

// Real loops have odd turns: the first, the last, and those that log or load. What holds for this share is
// the rule.
#define TP_MOST_SHARE 0.75

// Of one point, in the sample.
struct tp_tally {
    uint64_t events;
    uint64_t replays;
    // Its events that follow one of another point.
    uint64_t visits;
    // The visits of its call that began or ended here.
    uint64_t entries;
    uint64_t exits;
    // Its events that a backward pass followed, and those that a fetch did.
    uint64_t backward_passes;
    uint64_t fetches;
    // Of a graph or of what is around one: the replays that go on from another graph, as a model's pieces do.
    uint64_t sequels;
    // The first may precede the sample.
    uint64_t first_ns;
    uint64_t last_ns;
    // The GPU's time and the cost of launching, over the whole run.
    double weight_ns;
    // That of one launch, at the finest grain.
    double mean_ns;
    // Set by tp_count_rounds.
    uint64_t rounds;
};

struct tp_point_set {
    struct tp_point **items;
    size_t count;
};

struct tp_loop {
    // All of one grain. A single one is a loop in which each launch is a turn.
    struct tp_point_set members;
    double weight_ns;

    // tp_unfold sets the rest.
    bool is_unfolded;
    struct tp_point_set own;
    // The heaviest first.
    struct {
        struct tp_loop *items;
        size_t count;
    } inner;
    // If some of those come in few of its turns, as a rollout does between updates, the loop that remains
    // without them. Otherwise NULL.
    struct tp_loop *core;
    // One of its own points that comes once in each turn.
    struct tp_point *anchor;
    uint64_t turns;
};

struct tp_loop_tree {
    const struct tp_points *points;
    // Each thread's in turn. Between threads that run different code stands an event without a point.
    struct {
        struct tp_event *items;
        size_t count;
    } events;
    // By a point's index.
    struct tp_tally *tallies;
    // Not a loop: its inner ones are the phases of the program.
    struct tp_loop program;
    // By a point's index: scratch, for loop_tree.c.
    struct tp_link *links;
    uint32_t selection;
    struct tp_arena memory;
};

// events must be in the order of time.
struct tp_loop_tree tp_grow_loop_tree(const struct tp_points *points, const struct tp_event *events,
                                      size_t count);
void tp_loop_tree_release(struct tp_loop_tree *tree);
// Returns loop.
struct tp_loop *tp_unfold(struct tp_loop_tree *tree, struct tp_loop *loop);
// Not a loop: the inner ones are those that these points form among themselves, and the rest are its own.
struct tp_loop tp_loops_among(struct tp_loop_tree *tree, struct tp_point_set points);
// The members of outer that are neither inner's nor around them.
struct tp_point_set tp_members_besides(struct tp_loop_tree *tree, const struct tp_loop *outer,
                                       const struct tp_loop *inner);
// The heaviest loop within the visits of one point, unfolded, or NULL.
struct tp_loop *tp_loop_within(struct tp_loop_tree *tree, struct tp_point *point);

// Selects the loop's members, and counts for each the visits that followed real work.
// Logging three values is one round, and not three.
void tp_count_rounds(struct tp_loop_tree *tree, const struct tp_loop *loop);
// The count that most turns have, or 0 if they differ. Sorts the counts.
uint64_t tp_usual_count(uint64_t *counts, size_t turns);
// Whether inner has the same number of visits, or of events, from each visit of outer to the next, and hardly
// any apart from those.
bool tp_has_fixed_trips(const struct tp_loop_tree *tree, const struct tp_point *outer,
                        const struct tp_point *inner, bool by_events);

// Makes set the one that tp_selected tests.
void tp_select(struct tp_loop_tree *tree, struct tp_point_set set);
// The member of the selected set that is this point or lies around it, or NULL. Accepts NULL.
struct tp_point *tp_selected(const struct tp_loop_tree *tree, const struct tp_point *point);

static inline struct tp_tally *tp_tally_of(const struct tp_loop_tree *tree, const struct tp_point *point)
{
    return &tree->tallies[point->index];
}

static inline bool tp_is_in_loops(const struct tp_event *event)
{
    return !event->point ||
           (event->point->deed < TP_DEED_FETCH && !event->point->at[TP_GRAIN_CALL]->is_shared);
}

static inline bool tp_is_most(uint64_t part, uint64_t whole)
{
    return (double)part >= TP_MOST_SHARE * (double)whole;
}
