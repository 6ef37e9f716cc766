// What a loop of the tree does in its turns. A function whose tree is not const replaces its selection.
#pragma once

#include "converters/steps/loop_tree.h"
#include "converters/trace/periods.h"

enum {
    // Up to this many like turns may be the parts of one step, as a solver's sweeps are.
    TP_FEW_PARTS = 8,
};

// Work below this share, such as logging, makes no step of its own.
#define TP_SLIGHT_SHARE 0.05
// Work below this share is no loop of the program's, but such as the saving of its results.
#define TP_LEAST_SHARE 0.0025

// Whether a backward pass follows most visits of one of them.
bool tp_trains(const struct tp_loop_tree *tree, struct tp_point_set points);
bool tp_replays(const struct tp_loop_tree *tree, struct tp_point_set points);
// Whether the host waits for the GPU in most turns.
bool tp_waits_each_turn(const struct tp_loop_tree *tree, const struct tp_loop *loop);
// How many turns of the loop are the layers of one call of a model, if the trace shows that. Otherwise 1.
uint32_t tp_layers_of(const struct tp_loop_tree *tree, const struct tp_loop *loop);
// Whether each of that many turns runs a whole model: it replays a graph, or has layers within it.
bool tp_runs_model(struct tp_loop_tree *tree, struct tp_point_set points, uint64_t turns);
// Whether the loop's turns work on the same memory again and again. Layers each have weights of their own.
bool tp_repeats_arguments(struct tp_loop_tree *tree, const struct tp_loop *loop);
// Whether the two are forms of one loop, as eager steps and their graph are: the later runs no fewer of the
// earlier's kernels than it lacks. Also true where the kernels are not known.
bool tp_are_one_loop(struct tp_loop_tree *tree, struct tp_point_set a, struct tp_point_set b);
bool tp_replays_pieces(const struct tp_loop_tree *tree, const struct tp_loop *loop);
struct tp_point **tp_heaviest(const struct tp_loop_tree *tree, struct tp_point_set points);
// How often the program came into the loop from elsewhere.
uint64_t tp_count_entries(struct tp_loop_tree *tree, const struct tp_loop *loop);
// Its most visited point.
const struct tp_point *tp_busiest(const struct tp_loop_tree *tree, const struct tp_loop *loop);
// Those of the loop within it that turns most often, or its own.
uint64_t tp_innermost_turns(const struct tp_loop_tree *tree, const struct tp_loop *loop);
// Whether a loop within a call is that call made again and again, and not a part of it: the call's visits
// begin and end in it. Of a few visits, the first may begin with preparations.
bool tp_spans_calls(const struct tp_loop_tree *tree, const struct tp_loop *loop);
// From their first event to their last.
struct tp_period tp_span_of(const struct tp_loop_tree *tree, struct tp_point_set points);
