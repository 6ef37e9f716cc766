#include "converters/steps/loop_tree.h"

#include "converters/util/median.h"

enum {
    // About what the host takes to launch a kernel. With it, a loop of tiny kernels has its weight too.
    LAUNCH_NS = 5000,
    // What comes less often for each turn of a loop, or each visit of a point, is no loop within it.
    FEWEST_TRIPS = 2,
};

// Points whose counts are within this factor are equally rare. The first and last turns often lack some.
#define EQUALLY_RARE 1.1
// A visit begins a round if at least this share of the mean work between visits was done since the last.
#define ROUND_SHARE 0.02

struct tp_link {
    uint32_t selection;
    // For the search for cycles: the way to the point that stands for its cycle. Of that point, the stretch
    // of events in which it was last seen, and the loop's number from 1.
    struct tp_point *cycle;
    uint32_t stretch;
    uint32_t loop;
    bool recurs;
    // For counting rounds: the work up to the last visit.
    double visited_ns;
};

void tp_select(struct tp_loop_tree *tree, struct tp_point_set set)
{
    tree->selection++;
    TP_EACH(point, set)
        tree->links[(*point)->index] = (struct tp_link){tree->selection, .cycle = *point};
}

struct tp_point *tp_selected(const struct tp_loop_tree *tree, const struct tp_point *point)
{
    for (size_t grain = 0; point && grain <= point->grain; grain++)
        if (tree->links[point->at[grain]->index].selection == tree->selection)
            return point->at[grain];
    return NULL;
}

static struct tp_link *cycle_of(struct tp_loop_tree *tree, const struct tp_point *point)
{
    struct tp_link *link = &tree->links[point->index];
    while (link->cycle != tree->links[link->cycle->index].cycle)
        link->cycle = tree->links[link->cycle->index].cycle;
    return &tree->links[link->cycle->index];
}

// In each unbroken stretch of selected points, a point that comes again joins all that came in between.
static void join_cycles(struct tp_loop_tree *tree)
{
    TP_FREED TP_ARRAY(struct tp_link *) path = {0};
    const struct tp_point *last = NULL;
    uint32_t stretch = 1;
    TP_EACH(event, tree->events) {
        const struct tp_point *point = tp_is_in_loops(event) ? tp_selected(tree, event->point) : last;
        if (point == last)
            continue;
        last = point;
        if (!point) {
            stretch++;
            path.count = 0;
            continue;
        }
        struct tp_link *cycle = cycle_of(tree, point);
        if (cycle->stretch != stretch)
            TP_PUSH(path, cycle);
        cycle->stretch = stretch;
        for (; path.count && path.items[path.count - 1] != cycle; path.count--) {
            path.items[path.count - 1]->cycle = cycle->cycle;
            cycle->recurs = true;
        }
    }
}

static struct tp_point_set new_set(struct tp_loop_tree *tree, size_t room)
{
    return (struct tp_point_set){tp_arena_alloc(&tree->memory, room * sizeof(void *)), 0};
}

// Sorts the loop's members into its own and its inner loops. Only those that are kept can be in the latter.
static void divide(struct tp_loop_tree *tree, struct tp_loop *loop, struct tp_point_set kept)
{
    tp_select(tree, kept);
    join_cycles(tree);
    TP_FREED size_t *sizes = tp_alloc(kept.count + 1, sizeof *sizes);
    TP_EACH(point, kept) {
        struct tp_link *cycle = cycle_of(tree, *point);
        if (cycle->recurs && !cycle->loop)
            cycle->loop = (uint32_t)++loop->inner.count;
        sizes[cycle->loop]++;
    }
    loop->inner.items = tp_arena_alloc(&tree->memory, loop->inner.count * sizeof *loop->inner.items);
    for (size_t i = 0; i < loop->inner.count; i++)
        loop->inner.items[i].members = new_set(tree, sizes[i + 1]);
    loop->own = new_set(tree, loop->members.count);
    TP_EACH(point, loop->members) {
        uint32_t number = tp_selected(tree, *point) ? cycle_of(tree, *point)->loop : 0;
        struct tp_point_set *set = number ? &loop->inner.items[number - 1].members : &loop->own;
        set->items[set->count++] = *point;
        if (number)
            loop->inner.items[number - 1].weight_ns += tp_tally_of(tree, *point)->weight_ns;
    }
    TP_SORT_BY(inner, loop->inner, -inner->weight_ns);
    loop->is_unfolded = true;
}

struct tp_loop tp_loops_among(struct tp_loop_tree *tree, struct tp_point_set points)
{
    struct tp_loop all = {.members = points};
    TP_EACH(point, points)
        all.weight_ns += tp_tally_of(tree, *point)->weight_ns;
    divide(tree, &all, points);
    return all;
}

struct tp_point_set tp_members_besides(struct tp_loop_tree *tree, const struct tp_loop *outer,
                                       const struct tp_loop *inner)
{
    struct tp_point_set others = new_set(tree, outer->members.count);
    tp_select(tree, inner->members);
    TP_EACH(point, outer->members)
        if (!tp_selected(tree, *point) && inner->members.items[0]->at[(*point)->grain] != *point)
            others.items[others.count++] = *point;
    return others;
}

// The loop's own points, and those of the inner loops that come in most of its turns.
static struct tp_point_set usual_members(struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    tp_select(tree, loop->members);
    TP_EACH(inner, loop->inner)
        TP_EACH(point, inner->members)
            tree->links[(*point)->index].loop = (uint32_t)(inner - loop->inner.items) + 1;
    TP_FREED struct presence {
        uint64_t last_turn;
        uint64_t turns;
    } *seen = tp_alloc(loop->inner.count + 1, sizeof *seen);
    uint64_t turn = 1;
    TP_EACH(event, tree->events) {
        const struct tp_point *point = tp_is_in_loops(event) ? tp_selected(tree, event->point) : NULL;
        struct presence *presence = &seen[point ? tree->links[point->index].loop : 0];
        turn += point == loop->anchor;
        presence->turns += presence->last_turn != turn;
        presence->last_turn = turn;
    }
    struct tp_point_set usual = new_set(tree, loop->members.count);
    TP_EACH(point, loop->members) {
        uint32_t number = tree->links[(*point)->index].loop;
        if (!number || tp_is_most(seen[number].turns, loop->turns))
            usual.items[usual.count++] = *point;
    }
    return usual;
}

static struct tp_loop *find_core(struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    struct tp_point_set usual = usual_members(tree, loop);
    if (usual.count == loop->members.count)
        return NULL;
    struct tp_loop rest = tp_loops_among(tree, usual);
    TP_EACH(inner, rest.inner)
        TP_EACH(point, inner->members)
            if (*point == loop->anchor)
                return inner;
    return NULL;
}

uint64_t tp_usual_count(uint64_t *counts, size_t turns)
{
    uint64_t usual = tp_quantile_of(counts, turns, 0.5), alike = 0;
    TP_EACH_IN(count, counts, turns)
        alike += *count == usual;
    return tp_is_most(alike, turns) ? usual : 0;
}

bool tp_has_fixed_trips(const struct tp_loop_tree *tree, const struct tp_point *outer,
                        const struct tp_point *inner, bool by_events)
{
    const struct tp_point *last = NULL;
    TP_FREED TP_ARRAY(uint64_t) trips = {0};
    TP_EACH(event, tree->events) {
        const struct tp_point *point = event->point;
        if (!point || !tp_is_in_loops(event))
            continue;
        if (trips.count && point->at[inner->grain] == inner &&
            (by_events || !last || last->at[inner->grain] != inner))
            trips.items[trips.count - 1]++;
        if (point->at[outer->grain] == outer && (!last || last->at[outer->grain] != outer))
            TP_PUSH(trips, 0);
        last = point;
    }
    // The last turn has no end, and what precedes the first is one more.
    size_t turns = trips.count - 1;
    const struct tp_tally *tally = tp_tally_of(tree, inner);
    return tp_is_most(tp_usual_count(trips.items, turns) * (turns + 2),
                      by_events ? tally->events : tally->visits);
}

void tp_count_rounds(struct tp_loop_tree *tree, const struct tp_loop *loop)
{
    tp_select(tree, loop->members);
    double sampled_ns = 0, so_far_ns = 0;
    TP_EACH(event, tree->events)
        sampled_ns += tp_selected(tree, event->point) ? tp_tally_of(tree, event->point)->mean_ns : 0;
    TP_EACH(point, loop->members)
        tp_tally_of(tree, *point)->rounds = 0;
    const struct tp_point *last = NULL;
    TP_EACH(event, tree->events) {
        const struct tp_point *point = tp_is_in_loops(event) ? tp_selected(tree, event->point) : last;
        if (point && point != last) {
            struct tp_tally *tally = tp_tally_of(tree, point);
            double since_ns = so_far_ns - tree->links[point->index].visited_ns;
            tally->rounds += !tally->rounds || since_ns >= ROUND_SHARE * sampled_ns / (double)tally->visits;
            tree->links[point->index].visited_ns = so_far_ns;
        }
        so_far_ns += event->point ? tp_tally_of(tree, event->point)->mean_ns : 0;
        last = point;
    }
}

// A point that also comes without work, as in a server's empty turns, can have a few rounds too many.
static double sure_rounds(const struct tp_tally *tally)
{
    return tally->visits > tally->rounds ? TP_MOST_SHARE * (double)tally->rounds : (double)tally->rounds;
}

// The rarest points may be a branch that some turns take. A point with more rounds then counts the turns,
// unless it has the same several for each of theirs.
static void find_anchor(struct tp_loop_tree *tree, struct tp_loop *loop, double rare_visits)
{
    tp_count_rounds(tree, loop);
    TP_SORT_BY(point, loop->own, tp_tally_of(tree, *point)->visits);
    TP_SORT_BY(point, loop->own, -sure_rounds(tp_tally_of(tree, *point)));
    struct tp_point **rare = loop->own.items;
    while ((double)tp_tally_of(tree, *rare)->visits > rare_visits)
        rare++;
    struct tp_point **anchor = loop->own.items;
    for (uint64_t tried = 0; anchor < rare; anchor++) {
        uint64_t rounds = tp_tally_of(tree, *anchor)->rounds;
        bool may_be_within =
            EQUALLY_RARE * (double)rounds >= FEWEST_TRIPS * (double)tp_tally_of(tree, *rare)->rounds;
        if (rounds != tried && !(may_be_within && tp_has_fixed_trips(tree, *rare, *anchor, false)))
            break;
        tried = rounds;
    }
    const struct tp_tally *tally = tp_tally_of(tree, *anchor);
    loop->anchor = *anchor;
    loop->turns = loop->members.count == 1 ? tally->events : tally->visits;
}

struct tp_loop *tp_unfold(struct tp_loop_tree *tree, struct tp_loop *loop)
{
    if (loop->is_unfolded)
        return loop;
    uint64_t fewest = UINT64_MAX;
    TP_EACH(point, loop->members)
        fewest = TP_MIN(fewest, tp_tally_of(tree, *point)->visits);
    struct tp_point_set kept = new_set(tree, loop->members.count);
    TP_EACH(point, loop->members)
        if ((double)tp_tally_of(tree, *point)->visits > EQUALLY_RARE * (double)fewest)
            kept.items[kept.count++] = *point;
    divide(tree, loop, kept);
    find_anchor(tree, loop, EQUALLY_RARE * (double)fewest);
    loop->core = loop->inner.count ? find_core(tree, loop) : NULL;
    return loop;
}

// The sampled points one grain finer than around, and within it. Without it, all calls.
static struct tp_point_set parts_of(struct tp_loop_tree *tree, const struct tp_point *around)
{
    TP_FREED TP_ARRAY(struct tp_point *) parts = {0};
    TP_EACH(point, tree->points->all) {
        bool is_part = around ? (*point)->grain == around->grain + 1 && (*point)->at[around->grain] == around
                              : (*point)->grain == TP_GRAIN_CALL;
        if (is_part && tp_tally_of(tree, *point)->visits)
            TP_PUSH(parts, *point);
    }
    struct tp_point_set set = new_set(tree, parts.count);
    TP_EACH(point, parts)
        set.items[set.count++] = *point;
    return set;
}

struct tp_loop *tp_loop_within(struct tp_loop_tree *tree, struct tp_point *point)
{
    if (tp_tally_of(tree, point)->events < FEWEST_TRIPS * tp_tally_of(tree, point)->visits)
        return NULL;
    struct tp_loop *loop = tp_arena_alloc(&tree->memory, sizeof *loop);
    while (point->grain != TP_GRAIN_KERNEL) {
        // A line that only replays is one loop, whichever graphs it picks.
        if (point->grain == TP_GRAIN_LINE &&
            tp_tally_of(tree, point)->replays == tp_tally_of(tree, point)->events)
            break;
        *loop = tp_loops_among(tree, parts_of(tree, point));
        TP_SORT_BY(own, loop->own, -tp_tally_of(tree, *own)->weight_ns);
        if (loop->inner.count && (!loop->own.count || loop->inner.items->weight_ns >=
                                                          tp_tally_of(tree, *loop->own.items)->weight_ns))
            return tp_unfold(tree, loop->inner.items);
        point = loop->own.items[0];
    }
    const struct tp_tally *tally = tp_tally_of(tree, point);
    *loop = (struct tp_loop){.members = new_set(tree, 1), .weight_ns = tally->weight_ns};
    loop->members.items[loop->members.count++] = point;
    return tally->events > tally->visits ? tp_unfold(tree, loop) : NULL;
}

// A backward pass counts towards the launch before it, since the thread that asked for it waits. Returns for
// each event whether it is such a pass's, for the caller to free.
static bool *fold_backward_passes(struct tp_loop_tree *tree, const struct tp_event *events, size_t count)
{
    bool *is_folded = tp_alloc(count, sizeof *is_folded), is_counted = false;
    const struct tp_point *asker = NULL;
    uint32_t autograd_thread = 0;
    for (size_t i = 0; i < count; i++) {
        const struct tp_point *point = events[i].point;
        autograd_thread = point->in_backward ? events[i].thread : autograd_thread;
        is_folded[i] = point->in_backward || (autograd_thread && events[i].thread == autograd_thread);
        if (is_folded[i] && asker && !is_counted)
            tp_tally_of(tree, asker)->backward_passes++;
        if (is_folded[i] || tp_launches(point))
            is_counted = is_folded[i];
        if (!is_folded[i] && tp_launches(point))
            asker = point->at[TP_GRAIN_CALL];
    }
    return is_folded;
}

// Threads that begin at one point follow each other without a break, so a thread for each request is a loop
// too.
static void order_by_thread(struct tp_loop_tree *tree, const struct tp_event *events, size_t count)
{
    struct thread {
        const struct tp_point *first;
        size_t count;
        size_t next;
    };
    TP_SCOPED(tp_map) threads = {0};
    TP_FREED bool *is_folded = fold_backward_passes(tree, events, count);
    TP_FREED struct thread **owners = tp_alloc(count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        struct thread *thread = owners[i] =
            i && events[i].thread == events[i - 1].thread
                ? owners[i - 1]
                : tp_map_value(&threads, &events[i].thread, sizeof events[i].thread, sizeof *thread);
        if (!thread->first && tp_launches(events[i].point))
            thread->first = events[i].point->at[TP_GRAIN_CALL];
        thread->count += !is_folded[i];
    }
    TP_FREED TP_ARRAY(struct thread *) order = {0};
    TP_EACH(entry, threads.entries)
        TP_PUSH(order, entry->value);
    TP_SORT_BY(each, order, (*each)->first ? (*each)->first->index : UINT32_MAX);
    TP_EACH(each, order) {
        tree->events.count += each > order.items && (!(*each)->first || (*each)->first != each[-1]->first);
        (*each)->next = tree->events.count;
        tree->events.count += (*each)->count;
    }
    tree->events.items = tp_alloc(tree->events.count, sizeof *events);
    for (size_t i = 0; i < count; i++)
        if (!is_folded[i])
            tree->events.items[owners[i]->next++] = events[i];
}

static void count_exit(struct tp_loop_tree *tree, const struct tp_point *last)
{
    for (size_t grain = 0; last && grain < TP_GRAINS; grain++)
        tp_tally_of(tree, last->at[grain])->exits++;
}

static void count_visits(struct tp_loop_tree *tree)
{
    const struct tp_point *last = NULL;
    TP_EACH(event, tree->events) {
        const struct tp_point *point = event->point;
        bool fetches =
            !tp_is_in_loops(event) && (point->deed == TP_DEED_FETCH || point->deed == TP_DEED_SYNC);
        for (size_t grain = 0; last && fetches && grain < TP_GRAINS; grain++)
            tp_tally_of(tree, last->at[grain])->fetches++;
        if (!tp_is_in_loops(event))
            continue;
        bool enters = !last || !point || last->at[TP_GRAIN_CALL] != point->at[TP_GRAIN_CALL];
        if (enters)
            count_exit(tree, last);
        for (size_t grain = 0; point && grain < TP_GRAINS; grain++) {
            struct tp_tally *tally = tp_tally_of(tree, point->at[grain]);
            uint64_t first_ns = TP_MIN(point->first_ns, event->time_ns);
            tally->first_ns = tally->events++ ? TP_MIN(tally->first_ns, first_ns) : first_ns;
            tally->last_ns = TP_MAX(tally->last_ns, event->time_ns);
            tally->visits += enters || last->at[grain] != point->at[grain];
            tally->entries += enters;
            tally->replays += point->deed == TP_DEED_REPLAY;
        }
        last = point;
    }
    count_exit(tree, last);
}

// A graph goes on from another if, among the graphs of one line, each is mostly the other's neighbour.
static void count_sequels(struct tp_loop_tree *tree)
{
    TP_FREED const struct tp_point **last = tp_alloc(tree->points->all.count, sizeof(void *));
    TP_SCOPED(tp_map) pairs = {0};
    TP_EACH(event, tree->events) {
        if (!event->point || event->point->deed != TP_DEED_REPLAY)
            continue;
        const struct tp_point **before = &last[event->point->at[TP_GRAIN_LINE]->index];
        const struct tp_point *pair[] = {*before, event->point};
        if (*before && *before != event->point)
            ++*(uint64_t *)tp_map_value(&pairs, (const void *)pair, sizeof pair, sizeof(uint64_t));
        *before = event->point;
    }
    TP_EACH(entry, pairs.entries) {
        const struct tp_point *const *pair = (const void *)entry->key;
        const struct tp_tally *first = tp_tally_of(tree, pair[0]), *second = tp_tally_of(tree, pair[1]);
        // Pieces that always come in one round begin with the first that was seen.
        if (first->first_ns > second->first_ns ||
            !tp_is_most(*(const uint64_t *)entry->value, TP_MAX(first->events, second->events)))
            continue;
        uint64_t sequels = second->events;
        for (size_t grain = 0; grain < TP_GRAINS; grain++)
            tp_tally_of(tree, pair[1]->at[grain])->sequels += sequels;
    }
}

// A launch whose runs were not read weighs what the mean one does.
static void weigh(struct tp_loop_tree *tree)
{
    double all_ns = 0, all_launches = 0;
    TP_EACH(point, tree->points->all) {
        all_ns += (double)(*point)->gpu_ns;
        all_launches += (double)(*point)->timed_launches;
    }
    TP_EACH(each, tree->points->all) {
        const struct tp_point *point = *each;
        if (point->grain != TP_GRAIN_KERNEL || !tp_launches(point))
            continue;
        double mean_ns = point->timed_launches ? (double)point->gpu_ns / (double)point->timed_launches
                                               : all_ns / fmax(all_launches, 1);
        mean_ns = tp_tally_of(tree, point)->mean_ns = mean_ns + LAUNCH_NS;
        for (size_t grain = 0; grain < TP_GRAINS; grain++)
            tp_tally_of(tree, point->at[grain])->weight_ns += mean_ns * (double)point->events;
    }
}

struct tp_loop_tree tp_grow_loop_tree(const struct tp_points *points, const struct tp_event *events,
                                      size_t count)
{
    struct tp_loop_tree tree = {.points = points};
    tree.tallies = tp_arena_alloc(&tree.memory, points->all.count * sizeof *tree.tallies);
    tree.links = tp_arena_alloc(&tree.memory, points->all.count * sizeof *tree.links);
    order_by_thread(&tree, events, count);
    count_visits(&tree);
    count_sequels(&tree);
    weigh(&tree);
    tree.program = tp_loops_among(&tree, parts_of(&tree, NULL));
    return tree;
}

void tp_loop_tree_release(struct tp_loop_tree *tree)
{
    free(tree->events.items);
    tp_arena_release(&tree->memory);
}
