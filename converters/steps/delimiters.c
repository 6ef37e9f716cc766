// A loop is a ring of points, and counts for each step come out whole only if it is cut where the program's
// own turns end. Such ends show where a thread goes on to wait for work, and where the program ends. Without
// either, a turn begins with what the loop did first.
//
// The closer is the last point before an end that each turn visits once. What lies between the two trails it,
// and any other point opens the next turn, unless it is only a slight branch.
#include "converters/steps/delimiters.h"

#include "converters/steps/traits.h"

struct ends {
    // Positions in the tree's events.
    TP_ARRAY(size_t) at;
};

static struct tp_point *member_at(const struct tp_loop_tree *tree, size_t position)
{
    const struct tp_event *event = &tree->events.items[position];
    return tp_is_in_loops(event) ? tp_selected(tree, event->point) : NULL;
}

static void find_shown_ends(const struct tp_loop_tree *tree, bool is_whole, struct ends *ends)
{
    bool is_in_loop = false;
    for (size_t i = 0; i < tree->events.count; i++) {
        const struct tp_point *point = tree->events.items[i].point;
        bool waits = point && point->deed == TP_DEED_BLOCKED && point->role.no_work;
        if (waits && is_in_loop)
            TP_PUSH(ends->at, i);
        is_in_loop = !waits && (is_in_loop || member_at(tree, i));
    }
    if (is_whole && is_in_loop)
        TP_PUSH(ends->at, tree->events.count);
}

// Where the loop's first point comes again, once a turn is complete.
static size_t first_end(const struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    const struct tp_point *first = loop->anchor, *last = NULL;
    TP_EACH(point, loop->members)
        first = tp_tally_of(tree, *point)->first_ns < tp_tally_of(tree, first)->first_ns ? *point : first;
    bool has_turned = false;
    for (size_t i = 0; i < tree->events.count; i++) {
        const struct tp_point *member = member_at(tree, i);
        if (has_turned && member == first && member != last)
            return i;
        last = member ? member : last;
        has_turned |= member == loop->anchor;
    }
    return tree->events.count;
}

// A sample that ends within a turn has one round fewer of that turn's later points.
static bool is_in_each_turn(const struct tp_loop_tree *tree, const struct tp_loop *loop,
                            const struct tp_point *point, bool is_whole)
{
    return tp_tally_of(tree, point)->rounds + !is_whole >= tp_tally_of(tree, loop->anchor)->rounds;
}

// The position of the last possible closer before that end, or the end itself if there is none.
static size_t closer_before(const struct tp_loop_tree *tree, size_t end, size_t earliest)
{
    for (size_t i = end; i-- > earliest;)
        if (member_at(tree, i) && member_at(tree, i)->role.closes)
            return i;
    return end;
}

// Sets is_late of the openers that never come directly after a turn.
static void find_late_openers(const struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    TP_EACH(point, loop->members)
        (*point)->role.is_late = true;
    bool has_closed = false, has_early = false;
    TP_EACH(event, tree->events) {
        if (!tp_is_in_loops(event))
            continue;
        struct tp_point *member = tp_selected(tree, event->point);
        if (has_closed && member && member->role.opens) {
            member->role.is_late = false;
            has_early = true;
        }
        has_closed = member && (member->role.closes || (has_closed && !member->role.opens));
    }
    TP_EACH(point, loop->members)
        (*point)->role.is_late &= has_early;
}

static void cut_ring(struct tp_loop_tree *tree, const struct tp_loop *loop, bool is_whole)
{
    TP_FREED struct ends ends = {0};
    // An inner loop may go on alone after the last turn, as an evaluation does.
    find_shown_ends(tree, is_whole && !loop->inner.count, &ends);
    if (!ends.at.count)
        TP_PUSH(ends.at, first_end(tree, loop));
    // Until one is chosen, closes marks the candidates. One that some turns skip would join them to the next,
    // and one that comes twice would split them.
    TP_EACH(point, loop->own)
        (*point)->role.closes =
            is_in_each_turn(tree, loop, *point, is_whole) && tp_tally_of(tree, *point)->visits <= loop->turns;
    TP_FREED size_t *closers = tp_alloc(ends.at.count, sizeof *closers),
                    *votes = tp_alloc(tree->points->all.count, sizeof *votes);
    struct tp_point *closer = loop->anchor;
    for (size_t i = 0; i < ends.at.count; i++) {
        closers[i] = closer_before(tree, ends.at.items[i], i ? ends.at.items[i - 1] : 0);
        struct tp_point *point = closers[i] < ends.at.items[i] ? member_at(tree, closers[i]) : NULL;
        closer = point && ++votes[point->index] > votes[closer->index] ? point : closer;
    }
    TP_EACH(point, loop->members) {
        bool is_heavy = tp_tally_of(tree, *point)->weight_ns >= TP_SLIGHT_SHARE * loop->weight_ns;
        (*point)->role.opens =
            *point != closer && (is_heavy || is_in_each_turn(tree, loop, *point, is_whole));
        (*point)->role.closes = *point == closer;
    }
    for (size_t i = 0; i < ends.at.count; i++) {
        for (size_t at = closers[i]; at < ends.at.items[i] && member_at(tree, closers[i]) == closer; at++) {
            struct tp_point *trailing = member_at(tree, at);
            if (trailing)
                trailing->role.opens = false;
        }
    }

    TP_EACH(point, loop->members)
        if ((*point)->role.opens && is_in_each_turn(tree, loop, *point, is_whole))
            return;
    // Little but the closer comes first in a turn, so it is the opener.
    TP_EACH(point, loop->members) {
        (*point)->role.opens = *point == closer;
        (*point)->role.closes = *point != closer;
    }
}

// Where a model's pieces are the turns of a loop, only the first piece begins a step.
static void join_pieces(struct tp_loop_tree *tree, const struct tp_loop *loop, uint8_t kind)
{
    const struct tp_point *pieces = NULL;
    TP_EACH(point, loop->own) {
        const struct tp_tally *tally = tp_tally_of(tree, *point);
        if (tally->sequels && tally->events <= loop->turns)
            pieces = *point;
    }
    if (!pieces || tp_waits_each_turn(tree, loop))
        return;
    TP_EACH(point, loop->members)
        (*point)->role = (struct tp_role){kind, .opens = *point == pieces, .closes = true};
    TP_EACH(point, tree->points->all)
        if ((*point)->grain == TP_GRAIN_KERNEL && (*point)->at[pieces->grain] == pieces &&
            tp_tally_of(tree, *point)->sequels)
            (*point)->role = (struct tp_role){kind, .closes = true};
}

// How many GPUs one thread gives a turn of the loop each, one after the other.
static uint32_t count_gpus(const struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    int fewest = 64;
    TP_EACH(each, tree->points->all) {
        const struct tp_point *point = *each;
        if (point->devices && tp_selected(tree, point) &&
            tp_is_most(tp_tally_of(tree, point)->events, loop->turns))
            fewest = TP_MIN(fewest, point->has_other_threads ? 1 : __builtin_popcountll(point->devices));
    }
    return fewest == 64 ? 1 : (uint32_t)fewest;
}

uint32_t tp_delimit(struct tp_loop_tree *tree, const struct tp_loop *loop, uint8_t kind, bool is_whole)
{
    bool is_single = loop->members.count == 1;
    TP_EACH(point, loop->members)
        (*point)->role = (struct tp_role){kind, .opens = is_single, .closes = is_single};
    tp_count_rounds(tree, loop);
    if (!is_single) {
        cut_ring(tree, loop, is_whole);
        find_late_openers(tree, loop);
    }
    join_pieces(tree, loop, kind);
    return tp_layers_of(tree, loop) * count_gpus(tree, loop);
}
