// The search starts at the program's heaviest phase, and moves inwards while an inner loop stands alone:
// while its turns are steps in their own right, and not the layers, pieces or micro-batches of the loop
// around it. What runs a model and is left behind on the way becomes a neighbour of the steps, and so
// does another phase that has steps and kernels of its own.
#include "converters/steps/choice.h"

enum {
    // No model has more layers, nor a step more parts.
    MOST_PARTS = 128,
    // What follows an optimizer's last step, such as a long test, may weigh this many times as much as its
    // steps.
    LONGEST_SEQUEL = 4,
};

// The share of a loop's work that an inner loop needs to be the step. Decoding may have far less than
// prefills do.
#define STEP_SHARE 0.5
#define DECODING_SHARE 0.1
// A loop that still loads code in this last share of its time is a compiler's. Any loop loads some at first.
#define TUNING_SHARE 0.5

struct chooser {
    struct tp_loop_tree *tree;
    struct tp_choice *choice;
    // False while it looks within a neighbour, or tries a phase.
    bool is_main;
    // When the main phase began.
    uint64_t start_ns;
};

static bool is_leading(enum tp_lead lead, const struct tp_point *call)
{
    return (lead == TP_LEAD_MARKS && call->deed == TP_DEED_MARK) ||
           (lead == TP_LEAD_OPTIMIZER && call->in_optimizer) || (lead == TP_LEAD_FUNCTION && call->is_named);
}

// Whether inner holds each of outer's optimizers that is not rare, or its named function.
static bool holds_leads(const struct chooser *chooser, const struct tp_loop *outer,
                        const struct tp_loop *inner)
{
    struct tp_loop_tree *tree = chooser->tree;
    enum tp_lead lead = chooser->choice->lead;
    uint64_t most = 0;
    TP_EACH(point, outer->members)
        most = is_leading(lead, *point) ? TP_MAX(most, tp_tally_of(tree, *point)->visits) : most;
    tp_select(tree, inner->members);
    TP_EACH(point, outer->members) {
        bool is_within = lead == TP_LEAD_FUNCTION && inner->anchor->at[TP_GRAIN_CALL] == *point;
        if (is_leading(lead, *point) && tp_tally_of(tree, *point)->visits * TP_MOST_UPDATES >= most &&
            !is_within && !tp_selected(tree, *point))
            return false;
    }
    return true;
}

static bool has_lead(const struct chooser *chooser, struct tp_point_set points)
{
    TP_EACH(point, points)
        if ((*point)->grain == TP_GRAIN_CALL && is_leading(chooser->choice->lead, *point))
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
        bool may_be_model =
            tally->weight_ns > TP_LEAST_SHARE * outer->weight_ns && ((*point)->in_model || !only_modules);
        if (!may_be_model || !tp_runs_model(tree, (struct tp_point_set){point, 1}, tally->visits))
            ns += tally->weight_ns;
    }
    return ns;
}

static bool stands_alone(const struct chooser *chooser, const struct tp_loop *outer,
                         const struct tp_loop *inner)
{
    struct tp_loop_tree *tree = chooser->tree;
    bool is_core = inner == outer->core, is_rare = outer->turns < TP_FEWEST_TURNS;
    // Where outer's points are only a branch of each turn, it and inner are the same loop.
    if (!tp_spans_calls(tree, inner) ||
        (!is_core && !is_rare && tp_innermost_turns(tree, inner) <= outer->turns + 1))
        return false;
    if (has_lead(chooser, outer->members))
        return holds_leads(chooser, outer, inner);
    if (tp_trains(tree, outer->members) && !tp_trains(tree, inner->members))
        return false;
    bool is_model = tp_runs_model(tree, inner->members, inner->turns);
    bool is_free =
        is_core || is_rare || inner->turns > MOST_PARTS * outer->turns || tp_waits_each_turn(tree, inner) ||
        !tp_has_fixed_trips(tree, outer->anchor, tp_busiest(tree, inner), inner->members.count == 1);
    if (inner->weight_ns < (is_free && is_model ? DECODING_SHARE : STEP_SHARE) * outer->weight_ns)
        return false;
    if (is_free)
        return true;
    bool is_in_call = outer->anchor->grain != TP_GRAIN_CALL && outer->anchor->at[TP_GRAIN_CALL]->path;
    if (is_in_call || tp_replays_pieces(tree, inner) || tp_layers_of(tree, inner) > 1)
        return false;
    return (is_model || (inner->turns > TP_FEW_PARTS * outer->turns && tp_repeats_arguments(tree, inner))) &&
           own_work_ns(tree, outer, inner) < TP_SLIGHT_SHARE * outer->weight_ns;
}

struct candidates {
    TP_ARRAY(struct tp_loop *) loops;
};

// The loops directly within outer that have at least that weight, the heaviest first. The caller frees them.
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
    if (chooser->choice->neighbours.count == MOST_PARTS ||
        tp_span_of(tree, points).end_ns < chooser->start_ns)
        return;
    bool has_model = false;
    TP_EACH(point, points)
        has_model |= (*point)->in_model;
    if (!loop) {
        loop = tp_loop_within(tree, points.items[0]);
        loop = loop && tp_spans_calls(tree, loop) && tp_runs_model(tree, loop->members, loop->turns) ? loop
                                                                                                     : NULL;
    }
    uint64_t turns = loop ? tp_unfold(tree, loop)->turns : tp_tally_of(tree, points.items[0])->visits;
    if (!has_model && !tp_runs_model(tree, points, turns))
        return;
    struct chooser within = {tree, chooser->choice, .is_main = false};
    loop = loop ? descend(&within, loop) : NULL;
    TP_PUSH(chooser->choice->neighbours,
            (struct tp_neighbour){loop, points, .takes_turns = outer->turns > 0});
}

// A line such as `argmax(model(tokens + 1))` comes round as a loop does, but calls its model only once.
static void add_loop_as_neighbour(struct chooser *chooser, const struct tp_loop *outer, struct tp_loop *loop)
{
    struct tp_loop_tree *tree = chooser->tree;
    if (tp_span_of(tree, loop->members).end_ns < chooser->start_ns)
        return;
    struct tp_point **heaviest = tp_heaviest(tree, loop->members);
    if (tp_is_most(tp_count_entries(tree, loop), tp_tally_of(tree, *heaviest)->visits))
        add_neighbour(chooser, outer, (struct tp_point_set){heaviest, 1}, NULL);
    else
        add_neighbour(chooser, outer, loop->members, loop);
}

// Of what lies in outer beside inner, all that is no slight matter next to one of inner's turns.
static void add_neighbours(struct chooser *chooser, struct tp_loop *outer, const struct tp_loop *inner)
{
    if (!chooser->is_main || (outer->anchor && outer->anchor->grain != TP_GRAIN_CALL))
        return;
    double least_ns = TP_SLIGHT_SHARE * inner->weight_ns / (double)tp_innermost_turns(chooser->tree, inner);
    struct tp_loop rest = tp_loops_among(chooser->tree, tp_members_besides(chooser->tree, outer, inner));
    TP_EACH(loop, rest.inner)
        if (loop->weight_ns >= least_ns)
            add_loop_as_neighbour(chooser, outer, loop);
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

// Of the kernels and graphs that the program first launched in that period.
static double weight_begun(const struct tp_loop_tree *tree, uint64_t from_ns, uint64_t to_ns)
{
    double ns = 0;
    TP_EACH(point, tree->points->all) {
        if ((*point)->events && (*point)->first_ns >= from_ns && (*point)->first_ns < to_ns)
            ns += tp_tally_of(tree, *point)->weight_ns;
    }
    return ns;
}

// An optimizer does not lead where a few eager steps precede the replays of a graph that holds it. Marks
// count over the whole run, since a sample may not hold two steps.
static bool is_lead(const struct tp_loop_tree *tree, enum tp_lead lead)
{
    uint64_t steps = 0, end_ns = 0;
    TP_EACH(each, tree->points->all) {
        const struct tp_point *point = *each;
        if (!is_leading(lead, point->at[TP_GRAIN_CALL]))
            continue;
        if (lead == TP_LEAD_MARKS)
            steps += point->events;
        else if (point->grain == TP_GRAIN_CALL)
            steps += tp_tally_of(tree, point)->visits;
        end_ns = TP_MAX(end_ns, point->last_ns);
    }
    return steps > 1 &&
           weight_begun(tree, end_ns + 1, UINT64_MAX) <= LONGEST_SEQUEL * weight_begun(tree, 0, end_ns + 1);
}

// A compiler's own benchmarks repeat too, but it loads code to the end of them.
static bool keeps_preparing(const struct tp_loop_tree *tree, const struct tp_loop *loop,
                            const struct tp_periods *preparations)
{
    struct tp_period span = tp_span_of(tree, loop->members);
    uint64_t last_ns = (uint64_t)(TUNING_SHARE * (double)(span.end_ns - span.start_ns));
    return tp_periods_meeting(preparations, span.end_ns - last_ns, span.end_ns);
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
           (tp_innermost_turns(tree, loop) > TP_FEW_PARTS && !keeps_preparing(tree, loop, preparations) &&
            tp_span_of(tree, loop->members).start_ns > tp_span_of(tree, tuning->members).end_ns);
}

static struct tp_loop *main_phase(const struct chooser *chooser, const struct tp_periods *preparations)
{
    struct tp_loop_tree *tree = chooser->tree;
    struct candidates found =
        candidates_in(chooser, &tree->program, TP_LEAST_SHARE * tree->program.weight_ns);
    struct chooser trial = {tree, chooser->choice, .is_main = false};
    struct tp_loop *best = NULL;
    TP_EACH(each, found.loops) {
        struct tp_loop *loop = *each;
        struct tp_point *call = loop->anchor->at[TP_GRAIN_CALL];
        bool leads =
            has_lead(chooser, loop->members) || (chooser->choice->lead == TP_LEAD_FUNCTION && call->is_named);
        if ((chooser->choice->lead && !leads) || !tp_spans_calls(tree, loop))
            continue;
        bool replaces = best && keeps_preparing(tree, best, preparations) &&
                        is_likelier_than_tuning(tree, loop, best, preparations);
        if ((!best || replaces) && descend(&trial, loop)->turns >= TP_FEWEST_TURNS)
            best = loop;
    }
    free(found.loops.items);
    return best;
}

static double turn_ns(const struct tp_loop *loop)
{
    return loop->weight_ns / (double)loop->turns;
}

// Start-up loops are slight, or like the loading of weights they have short turns, each on other memory.
static bool has_own_steps(struct tp_loop_tree *tree, const struct tp_loop *loop,
                          const struct tp_loop *leading)
{
    double steps = turn_ns(loop) / turn_ns(leading);
    return loop->turns >= TP_FEWEST_TURNS &&
           (loop->weight_ns >= TP_SLIGHT_SHARE * leading->weight_ns || steps >= 1) &&
           (tp_runs_model(tree, loop->members, loop->turns) || tp_repeats_arguments(tree, loop) ||
            (tp_waits_each_turn(tree, loop) && steps >= TP_SLIGHT_SHARE));
}

// Adds the phases that have steps of their own. Returns the weight of those that follow the main one.
static double add_other_phases(struct tp_loop_tree *tree, struct tp_choice *choice,
                               const struct tp_loop *phase, const struct tp_periods *preparations)
{
    struct chooser trial = {tree, choice, .is_main = false};
    struct candidates found = candidates_in(&trial, &tree->program, TP_LEAST_SHARE * tree->program.weight_ns);
    struct tp_period main_span = tp_span_of(tree, phase->members);
    double later_ns = 0;
    TP_EACH(each, found.loops) {
        struct tp_loop *other = *each;
        struct tp_period span = tp_span_of(tree, other->members);
        bool follows = span.start_ns > main_span.end_ns, is_new = true;
        if ((!follows && span.end_ns >= main_span.start_ns) || !tp_spans_calls(tree, other) ||
            keeps_preparing(tree, other, preparations))
            continue;
        struct tp_loop *loop = descend(&trial, other);
        if (!has_own_steps(tree, loop, choice->loop) || tp_are_one_loop(tree, other->members, phase->members))
            continue;
        later_ns += follows ? other->weight_ns : 0;
        TP_EACH(neighbour, choice->neighbours) {
            tp_select(tree, neighbour->points);
            is_new = is_new && !tp_selected(tree, loop->anchor) &&
                     !(neighbour->is_apart && tp_are_one_loop(tree, other->members, neighbour->points));
        }
        if (is_new)
            TP_PUSH(choice->neighbours, (struct tp_neighbour){loop, other->members, .is_apart = true});
    }
    free(found.loops.items);
    return later_ns;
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
    struct tp_period span = tp_span_of(tree, phase->members);
    chooser.start_ns = span.start_ns;
    add_neighbours(&chooser, &tree->program, phase);
    choice.loop = descend(&chooser, phase);

    double least_ns = TP_SLIGHT_SHARE * turn_ns(choice.loop);
    size_t kept = 0;
    TP_EACH(neighbour, choice.neighbours) {
        const struct tp_tally *call = tp_tally_of(tree, neighbour->points.items[0]);
        if ((neighbour->loop ? turn_ns(neighbour->loop) : call->weight_ns / (double)call->visits) >= least_ns)
            choice.neighbours.items[kept++] = *neighbour;
    }
    choice.neighbours.count = kept;
    // What follows the steps and has none may be the real work, after a loop that only set it up.
    double others_ns = add_other_phases(tree, &choice, phase, preparations);
    if (!choice.lead && weight_begun(tree, span.end_ns + 1, UINT64_MAX) - others_ns > phase->weight_ns)
        choice.loop = NULL;
    return choice;
}

void tp_choice_release(struct tp_choice *choice)
{
    free(choice->neighbours.items);
}
