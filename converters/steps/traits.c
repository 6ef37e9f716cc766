#include "converters/steps/traits.h"

enum {
    // A model repeats a layer at least this often.
    FEWEST_LAYERS = 3,
};

// Of a call's visits, this share must begin and end in a loop that spans it. The first may begin otherwise.
#define SPANNING_SHARE 0.5

bool tp_trains(const struct tp_loop_tree *tree, struct tp_point_set points)
{
    TP_EACH(point, points) {
        const struct tp_tally *tally = tp_tally_of(tree, (*point)->at[TP_GRAIN_CALL]);
        if (tp_is_most(tally->backward_passes, tally->visits))
            return true;
    }
    return false;
}

bool tp_replays(const struct tp_loop_tree *tree, struct tp_point_set points)
{
    TP_EACH(point, points)
        if (tp_tally_of(tree, *point)->replays)
            return true;
    return false;
}

bool tp_waits_each_turn(const struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    uint64_t waits = 0;
    TP_EACH(point, loop->members) {
        const struct tp_tally *tally = tp_tally_of(tree, *point);
        bool syncs = (*point)->deed == TP_DEED_SYNC && (*point)->grain == TP_GRAIN_CALL;
        waits += syncs ? tally->visits : tally->fetches;
    }
    return tp_is_most(waits, loop->turns);
}

uint32_t tp_layers_of(const struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    uint32_t layers = 1;
    TP_EACH(point, loop->own)
        if ((*point)->grain != TP_GRAIN_CALL && (*point)->at[TP_GRAIN_LINE]->modules &&
            tp_is_most(tp_tally_of(tree, *point)->visits, loop->turns))
            layers = TP_MAX(layers, (*point)->at[TP_GRAIN_LINE]->modules);
    return layers;
}

bool tp_runs_model(struct tp_loop_tree *tree, struct tp_point_set points, uint64_t turns)
{
    tp_select(tree, points);
    TP_EACH(point, tree->points->all) {
        const struct tp_tally *tally = tp_tally_of(tree, *point);
        bool repeats = tp_launches(*point) && tally->visits >= FEWEST_LAYERS * turns;
        if ((repeats || tally->replays) && tp_selected(tree, *point))
            return true;
    }
    return false;
}

bool tp_repeats_arguments(struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    tp_select(tree, loop->members);
    TP_EACH(point, tree->points->all)
        if ((*point)->new_arguments && tp_is_most((*point)->new_arguments, loop->turns) &&
            tp_selected(tree, *point))
            return false;
    return true;
}

bool tp_are_one_loop(struct tp_loop_tree *tree, struct tp_point_set a, struct tp_point_set b)
{
    if (tp_span_of(tree, a).start_ns > tp_span_of(tree, b).start_ns)
        return tp_are_one_loop(tree, b, a);
    // A backward pass's kernels are at no point of its loop, and only a graph can hide one.
    if (tp_trains(tree, a) && !tp_trains(tree, b) && !tp_replays(tree, b))
        return false;
    TP_SCOPED(tp_map) later = {0};
    tp_select(tree, b);
    TP_EACH(kernel, tree->points->kernels)
        if (tp_selected(tree, kernel->point))
            tp_map_put(&later, &kernel->name, sizeof kernel->name)->value = kernel;
    int balance = 0;
    tp_select(tree, a);
    TP_EACH(kernel, tree->points->kernels)
        if (tp_selected(tree, kernel->point))
            balance += tp_map_get(&later, &kernel->name, sizeof kernel->name) ? 1 : -1;
    return balance >= 0 || !later.entries.count;
}

bool tp_replays_pieces(const struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    TP_EACH(point, loop->members)
        if (tp_tally_of(tree, *point)->sequels)
            return true;
    return false;
}

struct tp_point **tp_heaviest(const struct tp_loop_tree *tree, struct tp_point_set points)
{
    struct tp_point **best = points.items;
    for (size_t i = 1; i < points.count; i++)
        if (tp_tally_of(tree, points.items[i])->weight_ns > tp_tally_of(tree, *best)->weight_ns)
            best = &points.items[i];
    return best;
}

uint64_t tp_count_entries(struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    tp_select(tree, loop->members);
    uint64_t entries = 0;
    bool was_inside = false;
    TP_EACH(event, tree->events) {
        bool is_inside = tp_is_in_loops(event) ? tp_selected(tree, event->point) != NULL : was_inside;
        entries += is_inside && !was_inside;
        was_inside = is_inside;
    }
    return entries;
}

const struct tp_point *tp_busiest(const struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    const struct tp_point *best = loop->anchor;
    TP_EACH(point, loop->members)
        best = tp_tally_of(tree, *point)->visits > tp_tally_of(tree, best)->visits ? *point : best;
    return best;
}

uint64_t tp_innermost_turns(const struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    return TP_MAX(loop->turns, tp_tally_of(tree, tp_busiest(tree, loop))->visits);
}

bool tp_spans_calls(const struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    const struct tp_point *call = loop->anchor->at[TP_GRAIN_CALL];
    uint64_t entries = 0, exits = 0, calls = tp_tally_of(tree, call)->visits;
    if (loop->anchor == call)
        return true;
    TP_EACH(point, loop->members) {
        entries += tp_tally_of(tree, *point)->entries;
        exits += tp_tally_of(tree, *point)->exits;
    }
    if (calls < TP_FEWEST_TURNS)
        return !call->in_model || (exits && tp_innermost_turns(tree, loop) > TP_FEW_PARTS);
    return (double)TP_MIN(entries, exits) >= SPANNING_SHARE * (double)calls;
}

struct tp_period tp_span_of(const struct tp_loop_tree *tree, struct tp_point_set points)
{
    struct tp_period span = {UINT64_MAX, 0};
    TP_EACH(point, points) {
        span.start_ns = TP_MIN(span.start_ns, tp_tally_of(tree, *point)->first_ns);
        span.end_ns = TP_MAX(span.end_ns, tp_tally_of(tree, *point)->last_ns);
    }
    return span;
}
