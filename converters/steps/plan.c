#include "converters/steps/plan.h"

#include "converters/knowledge/frames.h"
#include "converters/knowledge/owners.h"
#include "converters/knowledge/step_kinds.h"
#include "converters/steps/choice.h"
#include "converters/steps/delimiters.h"
#include "converters/steps/shared_calls.h"
#include "converters/steps/waits.h"

struct planner {
    struct tp_loop_tree *tree;
    const struct tp_choice *choice;
    struct tp_plan plan;
    bool is_whole;
    // By a role's kind.
    const struct tp_neighbour *neighbours[TP_MAX_STEP_KINDS];
};

static struct tp_point *heaviest_call(const struct tp_loop_tree *tree, struct tp_point_set points)
{
    return (*tp_heaviest(tree, points))->at[TP_GRAIN_CALL];
}

// The innermost function that both stacks are in, as a frame of the first.
static const struct tp_call *shared_function(const struct tp_call *a, const struct tp_call *b)
{
    while (a && b && (a->caller != b->caller || a->function != b->function || a->file != b->file)) {
        bool a_is_deeper = a->depth >= b->depth;
        b = b->depth >= a->depth ? b->caller : b;
        a = a_is_deeper ? a->caller : a;
    }
    return b ? a : NULL;
}

// The function in which all of the points launch. NULL if that has no name.
static const struct tp_call *function_of(struct tp_point_set points)
{
    const struct tp_call *shared = NULL;
    bool is_first = true;
    TP_EACH(point, points) {
        if (!tp_launches(*point))
            continue;
        const struct tp_call *path = (*point)->at[TP_GRAIN_CALL]->path;
        shared = is_first ? path : shared_function(shared, path);
        is_first = false;
    }
    while (shared && (!tp_is_plain_function(shared->function) || tp_owner_of(shared) == TP_OWNER_FRAMEWORK)) {
        bool is_stub = shared->caller && tp_frame_sign(TP_FRAME_KERNEL_STUB, shared->file, shared->function);
        shared = is_stub ? shared->caller->caller : shared->caller;
    }
    return shared;
}

static const char *name_of(const struct planner *planner, const struct tp_call *function,
                           const char *otherwise)
{
    if (!function)
        return otherwise;
    TP_FREED char *name = tp_sprintf("%.*s", (int)strcspn(function->function, "("), function->function);
    return tp_names_text(planner->tree->points->names, name);
}

// What runs a model after training steps is an evaluation. What comes before the first may be a rollout as
// well, so it goes by the name of its function.
static const char *name_beside_training(const struct planner *planner, const struct tp_neighbour *neighbour,
                                        const struct tp_point *trainer)
{
    const struct tp_point *call = heaviest_call(planner->tree, neighbour->points);
    const struct tp_call *around = shared_function(call->path, trainer->path),
                         *function = function_of(neighbour->points);
    size_t depth = around ? around->depth : 0;
    for (const struct tp_call *frame = call->path; frame && frame->depth > depth; frame = frame->caller)
        if (tp_frame_sign(TP_FRAME_EVALUATION, frame->file, frame->function))
            return TP_KIND_EVALUATE;
    bool is_first =
        tp_tally_of(planner->tree, call)->first_ns < tp_tally_of(planner->tree, trainer)->first_ns;
    return is_first
               ? name_of(planner, function && function->depth > depth ? function : NULL, TP_KIND_INFERENCE)
               : TP_KIND_EVALUATE;
}

// Kinds of one name count as one, so a loop that is unlike its namesake gets a number.
static const char *own_name(const struct planner *planner, const struct tp_neighbour *neighbour,
                            const char *name)
{
    const char *own = name;
    for (int kind = TP_LEADING_KIND + 1, number = 1; kind <= planner->plan.last_kind; kind++) {
        if (strcmp(own, planner->plan.kinds[kind].name) == 0 &&
            !tp_are_one_loop(planner->tree, neighbour->points, planner->neighbours[kind]->points)) {
            TP_FREED char *numbered = tp_sprintf("%s_%d", name, ++number);
            own = tp_names_text(planner->tree->points->names, numbered);
        }
    }
    return own;
}

static void add_neighbour(struct planner *planner, const struct tp_neighbour *neighbour)
{
    struct tp_loop_tree *tree = planner->tree;
    struct tp_plan *plan = &planner->plan;
    const struct tp_point *leading = plan->leading;
    const struct tp_point *call = heaviest_call(tree, neighbour->points);
    bool trains = tp_trains(tree, neighbour->points);
    // Marks end every training step, wherever it is. Another thread's loop does not interrupt the steps.
    if ((trains && plan->by_marks) || (!leading->has_other_threads && call->thread != leading->thread) ||
        plan->last_kind + 1 == TP_MAX_STEP_KINDS)
        return;
    const char *name = name_of(planner, function_of(neighbour->points), TP_KIND_OTHER);
    if (!plan->may_serve && !trains && (!neighbour->is_apart || call->in_model))
        name = name_beside_training(planner, neighbour, leading);
    else if (plan->may_serve && trains && neighbour->is_apart)
        name = TP_KIND_TRAIN;
    // A model that runs once and then again and again, in a loop of requests, reads a prompt and then
    // decodes.
    else if (plan->may_serve && neighbour->takes_turns && !neighbour->loop && call->model &&
             call->model == leading->model)
        name = TP_KIND_PREFILL;
    if (strcmp(name, plan->kinds[TP_LEADING_KIND].name) == 0)
        name = TP_KIND_OTHER;
    name = neighbour->takes_turns ? name : own_name(planner, neighbour, name);
    uint8_t kind = ++plan->last_kind;
    planner->neighbours[kind] = neighbour;
    plan->kinds[kind] = (struct tp_planned_kind){
        name, .beside = !plan->may_serve || !tp_is_serving_kind(name) || neighbour->is_apart,
        .apart = neighbour->is_apart, .stride = 1, .is_one_call = !neighbour->loop};
    TP_EACH(point, neighbour->points)
        (*point)->role = (struct tp_role){kind, .opens = !neighbour->loop, .closes = !neighbour->loop};
    if (neighbour->loop)
        plan->kinds[kind].stride = tp_delimit(tree, neighbour->loop, kind, false);
}

// Of optimizers that take turns, the rarest, and of equals the last. NULL if there is only one.
static const struct tp_point *last_optimizer(const struct tp_loop_tree *tree, struct tp_point_set points)
{
    TP_FREED TP_ARRAY(struct tp_point *) optimizers = {0};
    uint64_t most = 0;
    TP_EACH(point, points)
        most = (*point)->deed == TP_DEED_MARK ? TP_MAX(most, tp_tally_of(tree, *point)->events) : most;
    TP_EACH(point, points)
        if ((*point)->deed == TP_DEED_MARK && tp_tally_of(tree, *point)->events * TP_MOST_UPDATES >= most)
            TP_PUSH(optimizers, *point);
    TP_SORT_BY(point, optimizers, tp_tally_of(tree, *point)->first_ns);
    if (optimizers.count < 2)
        return NULL;
    const struct tp_point *last = optimizers.items[0];
    TP_EACH(point, optimizers)
        last = tp_tally_of(tree, *point)->events <= tp_tally_of(tree, last)->events ? *point : last;
    // One that is made anew, as for each fold, takes no turns with the one before it.
    uint64_t all_begun_ns = 0, first_ended_ns = UINT64_MAX;
    TP_EACH(point, optimizers) {
        all_begun_ns = TP_MAX(all_begun_ns, tp_tally_of(tree, *point)->first_ns);
        first_ended_ns = TP_MIN(first_ended_ns, tp_tally_of(tree, *point)->last_ns);
    }
    return all_begun_ns < first_ended_ns ? last : NULL;
}

// Where training and evaluation call the model from one line, only the backward pass tells them apart. That
// takes a call which training visits equally often before each backward pass. Returns how often, or 0.
static uint32_t pair_passes(struct tp_loop_tree *tree, const struct tp_loop *loop, struct tp_point *forward)
{
    if (!forward->in_model)
        return 0;
    const struct tp_point *last = NULL;
    TP_FREED TP_ARRAY(uint64_t) passes = {0};
    uint64_t visits = 0;
    TP_EACH(point, loop->members)
        (*point)->role.backward = tp_trains(tree, (struct tp_point_set){point, 1});
    TP_EACH(event, tree->events) {
        const struct tp_point *call =
            event->point && tp_is_in_loops(event) ? event->point->at[TP_GRAIN_CALL] : last;
        visits += call == forward && call != last;
        if (call && call != last && call->role.backward) {
            TP_PUSH(passes, visits);
            visits = 0;
        }
        last = call;
    }
    uint64_t usual = tp_usual_count(passes.items, passes.count);
    forward->role.forward = usual > 0;
    return (uint32_t)usual;
}

static Tpagent__StepSource source_of(const struct planner *planner)
{
    enum tp_lead lead = planner->choice->lead;
    if (lead)
        return lead == TP_LEAD_FUNCTION ? TPAGENT__STEP_SOURCE__STEP_SOURCE_PYTHON
                                        : TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER;
    return tp_replays(planner->tree, planner->choice->loop->members)
               ? TPAGENT__STEP_SOURCE__STEP_SOURCE_REPLAYS
               : TPAGENT__STEP_SOURCE__STEP_SOURCE_LAUNCHES;
}

static void plan_loop(struct planner *planner)
{
    struct tp_loop_tree *tree = planner->tree;
    struct tp_plan *plan = &planner->plan;
    const struct tp_loop *loop = planner->choice->loop;
    struct tp_point *leading = heaviest_call(tree, loop->members);
    plan->source = source_of(planner);
    plan->leading = leading;
    plan->may_serve =
        plan->source != TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER && !tp_trains(tree, loop->members);
    if (plan->may_serve) {
        plan->kinds[TP_LEADING_KIND].name = name_of(planner, function_of(loop->members), TP_KIND_STEP);
        // A pool's threads take requests in turn, which evens their waits out.
        tp_find_waits_for_work(tree, leading->has_other_threads, tp_tally_of(tree, leading)->first_ns);
    }
    if (plan->by_marks) {
        plan->last_optimizer = last_optimizer(tree, loop->members);
        // Once the model has run, the step is under way, and no other kind can begin.
        TP_EACH(point, loop->members)
            (*point)->role =
                (struct tp_role){TP_LEADING_KIND, .opens = (*point)->in_model || *point == leading};
    } else {
        plan->kinds[TP_LEADING_KIND].stride = tp_delimit(tree, loop, TP_LEADING_KIND, planner->is_whole);
    }
    if (!plan->may_serve && loop->anchor->grain == TP_GRAIN_CALL)
        plan->forward_visits = pair_passes(tree, loop, leading);
    if (planner->choice->lead != TP_LEAD_FUNCTION)
        TP_EACH(neighbour, planner->choice->neighbours)
            add_neighbour(planner, neighbour);
}

static void find_inward_points(const struct tp_loop_tree *tree, const struct tp_plan *plan)
{
    TP_EACH(point, tree->points->all) {
        const struct tp_tally *tally = tp_tally_of(tree, *point);
        const struct tp_role *role = tp_role_of(*point);
        bool is_calls = role == &(*point)->at[TP_GRAIN_CALL]->role;
        bool within_call = is_calls && !tally->entries && !tally->exits;
        bool within_turn =
            role->opens && role->is_late && plan->last_kind == TP_LEADING_KIND && !plan->forward_visits;
        (*point)->role.is_inward =
            tally->events && (within_call || within_turn) && !(role->opens && role->closes);
    }
}

struct tp_plan tp_plan_steps(struct tp_points *points, const struct tp_event *events, size_t count,
                             bool is_whole, const struct tp_periods *preparations)
{
    TP_EACH(point, points->all) {
        (*point)->role = (struct tp_role){.no_work = (*point)->surely_waits};
        (*point)->is_shared = false;
    }
    TP_SCOPED(tp_loop_tree) tree = tp_grow_loop_tree(points, events, count);
    if (tp_find_shared_calls(&tree)) {
        tp_loop_tree_release(&tree);
        tree = tp_grow_loop_tree(points, events, count);
    }
    TP_SCOPED(tp_choice) choice = tp_choose_loop(&tree, preparations);
    struct planner planner = {&tree, &choice, .is_whole = is_whole};
    planner.plan = (struct tp_plan){.by_marks = choice.lead == TP_LEAD_MARKS,
                                    .kinds[TP_LEADING_KIND] = {TP_KIND_TRAIN, .stride = 1},
                                    .last_kind = TP_LEADING_KIND};
    if (planner.plan.by_marks)
        planner.plan.source = TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER;
    if (choice.loop)
        plan_loop(&planner);
    find_inward_points(&tree, &planner.plan);
    return planner.plan;
}
