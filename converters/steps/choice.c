// The search starts at the program's heaviest phase, and moves inwards while an inner loop stands alone:
// while its turns are steps in their own right, and not the layers, pieces or micro-batches of the loop
// around it. What runs a model and is left behind on the way becomes a neighbour of the steps.
#include "converters/steps/choice.h"

enum {
    FEWEST_TURNS = 3,
    // A model repeats a layer at least this often.
    FEWEST_LAYERS = 3,
    // No model has more layers, nor a step more parts.
    MOST_PARTS = 128,
    // Up to this many equal launches are taken for the parts of one step.
    FEW_PARTS = 8,
    // An optimizer that steps less than once in so many steps of another is no part of their round.
    MOST_UPDATES = 16,
    // What follows an optimizer's last step may weigh this many times as much as its steps.
    LONGEST_SEQUEL = 4,
};

// The share of a loop's work that an inner loop needs to be the step. Decoding may have far less than
// prefills do.
#define STEP_SHARE 0.5
#define DECODING_SHARE 0.1

struct chooser {
    struct tp_loop_tree *tree;
    struct tp_choice *choice;
    // False while it looks within a neighbour.
    bool is_main;
};

bool tp_leads(enum tp_lead lead, const struct tp_point *call)
{
    return (lead == TP_LEAD_MARKS && call->deed == TP_DEED_MARK) ||
           (lead == TP_LEAD_OPTIMIZER && call->in_optimizer) || (lead == TP_LEAD_FUNCTION && call->is_named);
}

bool tp_trains(const struct tp_loop_tree *tree, struct tp_point_set points)
{
    TP_EACH(point, points) {
        const struct tp_tally *tally = tp_tally_of(tree, (*point)->at[TP_GRAIN_CALL]);
        if (tp_is_most(tally->backward_passes, tally->visits))
            return true;
    }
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

// Whether each of that many turns runs a whole model: it replays a graph, or has layers within it.
static bool runs_model(struct tp_loop_tree *tree, struct tp_point_set points, uint64_t turns)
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

// Whether the loop's turns work on the same memory again and again. Layers each have weights of their own.
static bool repeats_arguments(struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    tp_select(tree, loop->members);
    TP_EACH(point, tree->points->all)
        if ((*point)->new_arguments && tp_is_most((*point)->new_arguments, loop->turns) &&
            tp_selected(tree, *point))
            return false;
    return true;
}

static bool replays_pieces(const struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    TP_EACH(point, loop->members)
        if (tp_tally_of(tree, *point)->sequels && 2 * tp_tally_of(tree, *point)->sequels >= loop->turns)
            return true;
    return false;
}

static const struct tp_point *busiest(const struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    const struct tp_point *best = loop->anchor;
    TP_EACH(point, loop->members)
        best = tp_tally_of(tree, *point)->visits > tp_tally_of(tree, best)->visits ? *point : best;
    return best;
}

// Those of the loop within it that turns most often, or its own.
static uint64_t innermost_turns(const struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    return TP_MAX(loop->turns, tp_tally_of(tree, busiest(tree, loop))->visits);
}

// Whether a loop within a call is that call made again and again, and not a part of it: the call's visits
// begin and end in it. Of a few visits, the first may begin with preparations.
static bool spans_calls(struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    const struct tp_point *call = loop->anchor->at[TP_GRAIN_CALL];
    uint64_t entries = 0, exits = 0, calls = tp_tally_of(tree, call)->visits;
    if (loop->anchor == call)
        return true;
    TP_EACH(point, loop->members) {
        entries += tp_tally_of(tree, *point)->entries;
        exits += tp_tally_of(tree, *point)->exits;
    }
    if (calls < FEWEST_TURNS)
        return !call->in_model || (exits && innermost_turns(tree, loop) > FEW_PARTS);
    return 2 * TP_MIN(entries, exits) >= calls;
}

// Whether inner holds each of outer's optimizers that is not rare, or its named function.
static bool holds_leads(const struct chooser *chooser, const struct tp_loop *outer,
                        const struct tp_loop *inner)
{
    struct tp_loop_tree *tree = chooser->tree;
    enum tp_lead lead = chooser->choice->lead;
    uint64_t most = 0;
    TP_EACH(point, outer->members)
        most = tp_leads(lead, *point) ? TP_MAX(most, tp_tally_of(tree, *point)->visits) : most;
    tp_select(tree, inner->members);
    TP_EACH(point, outer->members) {
        bool is_within = lead == TP_LEAD_FUNCTION && inner->anchor->at[TP_GRAIN_CALL] == *point;
        if (tp_leads(lead, *point) && tp_tally_of(tree, *point)->visits * MOST_UPDATES >= most &&
            !is_within && !tp_selected(tree, *point))
            return false;
    }
    return true;
}

static bool has_lead(const struct chooser *chooser, struct tp_point_set points)
{
    TP_EACH(point, points)
        if ((*point)->grain == TP_GRAIN_CALL && tp_leads(chooser->choice->lead, *point))
            return true;
    return false;
}

// The weight of what outer does besides inner, less other models such as an evaluation or a prefill.
static double own_work_ns(struct tp_loop_tree *tree, const struct tp_loop *outer, const struct tp_loop *inner)
{
    // A handwritten update repeats for each parameter as a model does for each layer.
    bool only_modules = tp_trains(tree, inner->members);
    struct tp_point_set others = tp_members_besides(tree, outer, inner);
    double ns = 0;
    TP_EACH(point, others) {
        const struct tp_tally *tally = tp_tally_of(tree, *point);
        bool may_be_model = tally->weight_ns > TP_SLIGHT_SHARE * TP_SLIGHT_SHARE * outer->weight_ns &&
                            ((*point)->in_model || !only_modules);
        if (!may_be_model || !runs_model(tree, (struct tp_point_set){point, 1}, tally->visits))
            ns += tally->weight_ns;
    }
    return ns;
}

static bool stands_alone(const struct chooser *chooser, const struct tp_loop *outer,
                         const struct tp_loop *inner)
{
    struct tp_loop_tree *tree = chooser->tree;
    // Where outer's points are only a branch of each turn, it and inner are the same loop.
    bool is_core = inner == outer->core;
    if (inner->turns < FEWEST_TURNS || !spans_calls(tree, inner) ||
        (!is_core && innermost_turns(tree, inner) <= outer->turns + 1))
        return false;
    if (has_lead(chooser, outer->members))
        return holds_leads(chooser, outer, inner);
    if (tp_trains(tree, outer->members) && !tp_trains(tree, inner->members))
        return false;
    bool is_model = runs_model(tree, inner->members, inner->turns);
    bool is_free = is_core || outer->turns < FEWEST_TURNS || inner->turns > MOST_PARTS * outer->turns ||
                   tp_waits_each_turn(tree, inner) ||
                   !tp_has_fixed_trips(tree, outer->anchor, busiest(tree, inner), inner->members.count == 1);
    if (inner->weight_ns < (is_free && is_model ? DECODING_SHARE : STEP_SHARE) * outer->weight_ns)
        return false;
    if (is_free)
        return true;
    bool is_in_call = outer->anchor->grain != TP_GRAIN_CALL && outer->anchor->at[TP_GRAIN_CALL]->path;
    if (is_in_call || replays_pieces(tree, inner) || tp_layers_of(tree, inner) > 1)
        return false;
    return (is_model || (inner->turns > FEW_PARTS * outer->turns && repeats_arguments(tree, inner))) &&
           own_work_ns(tree, outer, inner) < TP_SLIGHT_SHARE * outer->weight_ns;
}

// The loops directly within outer that have at least that weight, the heaviest first. The caller frees them.
struct candidates {
    TP_ARRAY(struct tp_loop *) loops;
};

static struct candidates candidates_in(const struct chooser *chooser, struct tp_loop *outer, double least_ns)
{
    struct tp_loop_tree *tree = chooser->tree;
    struct candidates found = {0};
    TP_EACH(inner, outer->inner)
        if (inner->weight_ns >= least_ns || has_lead(chooser, inner->members))
            TP_PUSH(found.loops, tp_unfold(tree, inner));
    if (outer->core)
        TP_PUSH(found.loops, tp_unfold(tree, outer->core));
    TP_EACH(point, outer->own) {
        bool is_heavy = tp_tally_of(tree, *point)->weight_ns >= least_ns || (*point)->is_named;
        struct tp_loop *within =
            is_heavy && (outer->members.count > 1 || !outer->turns) ? tp_loop_within(tree, *point) : NULL;
        if (within)
            TP_PUSH(found.loops, within);
    }
    TP_SORT_BY(loop, found.loops, -(*loop)->weight_ns);
    return found;
}

static struct tp_loop *descend(struct chooser *chooser, struct tp_loop *loop);

static void add_neighbour(struct chooser *chooser, const struct tp_loop *outer, struct tp_point_set points,
                          struct tp_loop *loop)
{
    struct tp_loop_tree *tree = chooser->tree;
    if (chooser->choice->neighbours.count == MOST_PARTS)
        return;
    bool has_model = false;
    TP_EACH(point, points)
        has_model |= (*point)->in_model;
    if (!loop) {
        loop = tp_loop_within(tree, points.items[0]);
        loop = loop && spans_calls(tree, loop) && runs_model(tree, loop->members, loop->turns) ? loop : NULL;
    }
    uint64_t turns = loop ? tp_unfold(tree, loop)->turns : tp_tally_of(tree, points.items[0])->visits;
    if (!has_model && !runs_model(tree, points, turns))
        return;
    struct chooser within = {tree, chooser->choice, .is_main = false};
    loop = loop ? descend(&within, loop) : NULL;
    TP_PUSH(chooser->choice->neighbours,
            (struct tp_neighbour){loop, points, .takes_turns = outer->turns > 0});
}

// Of what lies in outer beside inner, all that is no slight matter next to one of inner's turns.
static void add_neighbours(struct chooser *chooser, struct tp_loop *outer, const struct tp_loop *inner)
{
    if (!chooser->is_main || (outer->anchor && outer->anchor->grain != TP_GRAIN_CALL))
        return;
    double least_ns = TP_SLIGHT_SHARE * inner->weight_ns / (double)innermost_turns(chooser->tree, inner);
    struct tp_loop rest = tp_loops_among(chooser->tree, tp_members_besides(chooser->tree, outer, inner));
    TP_EACH(loop, rest.inner)
        if (loop->weight_ns >= least_ns)
            add_neighbour(chooser, outer, loop->members, loop);
    TP_EACH(point, rest.own)
        if (tp_tally_of(chooser->tree, *point)->weight_ns >= least_ns)
            add_neighbour(chooser, outer, (struct tp_point_set){point, 1}, NULL);
}

static struct tp_loop *descend(struct chooser *chooser, struct tp_loop *loop)
{
    for (struct tp_loop *outer = NULL; outer != loop;) {
        outer = loop;
        struct candidates found = candidates_in(chooser, outer, DECODING_SHARE * outer->weight_ns);
        TP_EACH(inner, found.loops)
            loop = loop == outer && stands_alone(chooser, outer, *inner) ? *inner : loop;
        free(found.loops.items);
        if (loop != outer)
            add_neighbours(chooser, outer, loop);
    }
    return loop;
}

static struct tp_period span_of(const struct tp_loop_tree *tree, struct tp_point_set points)
{
    struct tp_period span = {UINT64_MAX, 0};
    TP_EACH(point, points) {
        span.start_ns = TP_MIN(span.start_ns, tp_tally_of(tree, *point)->first_ns);
        span.end_ns = TP_MAX(span.end_ns, tp_tally_of(tree, *point)->last_ns);
    }
    return span;
}

// Of the kernels and graphs that the program first launched in that period.
static double weight_begun(const struct tp_loop_tree *tree, uint64_t from_ns, uint64_t to_ns)
{
    double ns = 0;
    TP_EACH(point, tree->points->all) {
        const struct tp_tally *tally = tp_tally_of(tree, *point);
        if ((*point)->grain == TP_GRAIN_KERNEL && tally->first_ns >= from_ns && tally->first_ns < to_ns)
            ns += tally->weight_ns;
    }
    return ns;
}

// An optimizer does not lead where a few eager steps precede the replays of a graph that holds it.
static bool is_lead(const struct tp_loop_tree *tree, enum tp_lead lead)
{
    TP_FREED TP_ARRAY(struct tp_point *) calls = {0};
    uint64_t steps = 0;
    TP_EACH(point, tree->program.members) {
        if (!tp_leads(lead, *point))
            continue;
        TP_PUSH(calls, *point);
        steps +=
            lead == TP_LEAD_MARKS ? tp_tally_of(tree, *point)->events : tp_tally_of(tree, *point)->visits;
    }
    uint64_t end_ns = span_of(tree, (struct tp_point_set){calls.items, calls.count}).end_ns;
    double before_ns = weight_begun(tree, 0, end_ns);
    return steps > 1 && (before_ns ? weight_begun(tree, end_ns, UINT64_MAX) <= LONGEST_SEQUEL * before_ns
                                   : tree->program.weight_ns == 0);
}

// A compiler's own benchmarks repeat too, but it loads code to the end of them.
static bool keeps_preparing(const struct tp_loop_tree *tree, const struct tp_loop *loop,
                            const struct tp_periods *preparations)
{
    struct tp_period span = span_of(tree, loop->members);
    return tp_periods_meeting(preparations, span.end_ns - (span.end_ns - span.start_ns) / 2, span.end_ns);
}

static bool is_in_python(const struct tp_loop *loop)
{
    const struct tp_call *path = loop->anchor->at[TP_GRAIN_CALL]->path;
    return path && path->line;
}

// A compiler tunes before the program's loop, or on threads of its own.
static bool is_likelier_than_tuning(const struct tp_loop_tree *tree, const struct tp_loop *loop,
                                    const struct tp_loop *tuning, const struct tp_periods *preparations)
{
    return (is_in_python(loop) && !is_in_python(tuning)) ||
           (innermost_turns(tree, loop) > FEW_PARTS && !keeps_preparing(tree, loop, preparations) &&
            span_of(tree, loop->members).start_ns > span_of(tree, tuning->members).end_ns);
}

static struct tp_loop *main_phase(const struct chooser *chooser, const struct tp_periods *preparations)
{
    struct tp_loop_tree *tree = chooser->tree;
    struct candidates found =
        candidates_in(chooser, &tree->program, TP_SLIGHT_SHARE * TP_SLIGHT_SHARE * tree->program.weight_ns);
    struct tp_loop *best = NULL;
    TP_EACH(each, found.loops) {
        struct tp_loop *loop = *each;
        struct tp_point *call = loop->anchor->at[TP_GRAIN_CALL];
        bool leads =
            has_lead(chooser, loop->members) || (chooser->choice->lead == TP_LEAD_FUNCTION && call->is_named);
        if ((chooser->choice->lead && !leads) || !spans_calls(tree, loop) ||
            innermost_turns(tree, loop) < FEWEST_TURNS)
            continue;
        bool replaces = best && keeps_preparing(tree, best, preparations) &&
                        is_likelier_than_tuning(tree, loop, best, preparations);
        best = !best || replaces ? loop : best;
    }
    free(found.loops.items);
    return best;
}

struct tp_choice tp_choose_loop(struct tp_loop_tree *tree, const struct tp_periods *preparations)
{
    struct tp_choice choice = {.lead = tree->points->function ? TP_LEAD_FUNCTION : TP_LEAD_NONE};
    for (enum tp_lead lead = TP_LEAD_MARKS; !choice.lead && lead <= TP_LEAD_OPTIMIZER; lead++)
        choice.lead = is_lead(tree, lead) ? lead : TP_LEAD_NONE;
    struct chooser chooser = {tree, &choice, .is_main = true};
    struct tp_loop *phase = main_phase(&chooser, preparations);
    if (!phase)
        return choice;
    // What precedes the steps is start-up. What follows them may be the real work, after a loop that only set
    // it up.
    struct tp_period span = span_of(tree, phase->members);
    if (!choice.lead && weight_begun(tree, span.end_ns + 1, UINT64_MAX) > phase->weight_ns)
        return choice;
    add_neighbours(&chooser, &tree->program, phase);
    choice.loop = descend(&chooser, phase);

    double least_ns = TP_SLIGHT_SHARE * choice.loop->weight_ns / (double)choice.loop->turns;
    size_t kept = 0;
    TP_EACH(neighbour, choice.neighbours) {
        const struct tp_tally *call = tp_tally_of(tree, neighbour->points.items[0]);
        double turn_ns = neighbour->loop ? neighbour->loop->weight_ns / (double)neighbour->loop->turns
                                         : call->weight_ns / (double)call->visits;
        if (turn_ns >= least_ns && span_of(tree, neighbour->points).end_ns > span.start_ns)
            choice.neighbours.items[kept++] = *neighbour;
    }
    choice.neighbours.count = kept;
    return choice;
}

void tp_choice_release(struct tp_choice *choice)
{
    free(choice->neighbours.items);
}
