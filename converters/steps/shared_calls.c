#include "converters/steps/shared_calls.h"

#include "converters/steps/traits.h"

static bool overlap(const struct tp_tally *a, const struct tp_tally *b)
{
    return a->first_ns <= b->last_ns && b->first_ns <= a->last_ns;
}

// The two calls stand for their loops, and the second begins after the first has ended.
static bool share_between(struct tp_loop_tree *tree, const struct tp_loop *phase,
                          const struct tp_tally *first, const struct tp_tally *second)
{
    enum {
        EARLIER = 1,
        LATER,
        BOTH
    };
    struct tp_point_set sets[BOTH + 1];
    double ns[BOTH + 1] = {0};
    TP_FREED struct tp_point **room = tp_alloc(TP_COUNT(sets) * phase->members.count, sizeof(void *));
    for (size_t i = 0; i < TP_COUNT(sets); i++)
        sets[i] = (struct tp_point_set){room + i * phase->members.count, 0};
    TP_EACH(point, phase->members) {
        const struct tp_tally *tally = tp_tally_of(tree, *point);
        size_t side = EARLIER * overlap(tally, first) + LATER * overlap(tally, second);
        if (side == BOTH && ((*point)->deed == TP_DEED_MARK || (*point)->in_optimizer || (*point)->is_named))
            return false;
        sets[side].items[sets[side].count++] = *point;
        ns[side] += tally->weight_ns;
    }
    if (ns[BOTH] > (1 - TP_MOST_SHARE) * phase->weight_ns || tp_trains(tree, sets[BOTH]) ||
        tp_are_one_loop(tree, sets[EARLIER], sets[LATER]))
        return false;
    TP_EACH(point, sets[BOTH])
        (*point)->is_shared = true;
    return sets[BOTH].count > 0;
}

bool tp_find_shared_calls(struct tp_loop_tree *tree)
{
    bool has_any = false;
    TP_EACH(phase, tree->program.inner) {
        TP_FREED TP_ARRAY(const struct tp_tally *) calls = {0};
        TP_EACH(point, phase->members) {
            const struct tp_tally *tally = tp_tally_of(tree, *point);
            if (tally->visits >= TP_FEWEST_TURNS &&
                tally->weight_ns > TP_LEAST_SHARE * tree->program.weight_ns)
                TP_PUSH(calls, tally);
        }
        TP_SORT_BY(call, calls, (*call)->first_ns);
        TP_EACH(call, calls) {
            size_t next;
            TP_FIRST_WHERE(next, calls.count, calls.items[next]->first_ns > (*call)->last_ns);
            has_any |= next < calls.count && share_between(tree, phase, *call, calls.items[next]);
        }
    }
    return has_any;
}
