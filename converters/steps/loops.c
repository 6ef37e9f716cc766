// A program repeats itself at several levels: layers within steps, and steps within requests or epochs. The
// cycles that span its main phase are grouped into loops by how many rounds they have. The search starts at
// the outermost loop with even rounds, and moves inwards while an inner loop stands alone: while its rounds
// look like steps in their own right, and not like the layers or micro-batches of the loop around it.
#include "converters/steps/cycles.h"

#include "converters/util/median.h"

enum {
    // A loop with this many rounds is a phase of the program, and no coincidence.
    PHASE_ROUNDS = 8,
    // Up to this many like parts are taken for one step, as in gradient accumulation. From the second number
    // on, they are steps.
    FEW_PARTS = 8,
    MANY_PARTS = 48,
    // The lines that an eager model has at the least, where a compiled function has one.
    MODEL_PLACES = 3,
};

// Shares of GPU time: of the main loop's that another must span to belong with it, and of the program's that
// the steps must hold.
#define SAME_PHASE 0.7
#define MOST_OF_PROGRAM 0.55
// Shares of a loop's GPU time that lie in rounds of the usual length. A server's replays may have far less
// than its prefills.
#define EVEN_SHARE 0.75
#define STEP_SHARE 0.5
#define REPLAY_SHARE 0.15
// Work below this share, such as logging, makes no loop of its own.
#define SLIGHT_SHARE 0.05
#define MOSTLY 0.75
#define EQUAL_FACTOR 1.15

// The cycles that have about the same count.
struct loop {
    const struct tp_cycle *first;
    const struct tp_cycle *end;
    // The one that stands for all.
    const struct tp_cycle *cycle;
    // How many of the cycles are those of a graph.
    size_t replays;
    // In most rounds, the host waits for the GPU or fetches a result.
    bool waits;
};

struct chooser {
    const struct tp_cycles *cycles;
    const struct tp_keyed_launch *launches;
    // By rising count.
    TP_ARRAY(struct loop) loops;
    // From a place to the number of its launches.
    struct tp_map places;
};

// How an inner loop's rounds fall into those of an outer one.
struct nesting {
    uint64_t parts;
    bool varies;
    // Rounds of the inner loop are no longer where the outer one begins a round.
    bool equal;
};

static double span_ns(const struct tp_cycle *cycle)
{
    return cycle->to_ns - cycle->from_ns;
}

static uint32_t last_of(const struct tp_cycle *cycle)
{
    return cycle->positions.at[cycle->positions.count - 1];
}

static struct nesting nest(const struct chooser *chooser, const struct tp_cycle *outer,
                           const struct tp_cycle *inner)
{
    const uint32_t *at = inner->positions.at;
    size_t rounds = outer->positions.count - 1, next = 0, equal = 0, alike = 0;
    TP_FREED uint64_t *parts = tp_alloc(rounds + 1, sizeof *parts);
    for (size_t i = 0; i <= rounds; i++) {
        size_t before = next;
        while (next < inner->positions.count && at[next] <= outer->positions.at[i])
            next++;
        parts[i] = next - before;
        bool within = next && next < inner->positions.count;
        uint64_t runs = within ? chooser->launches[at[next]].runs - chooser->launches[at[next - 1]].runs : 0;
        equal += (double)runs <= EQUAL_FACTOR * (double)inner->usual_runs;
    }
    struct nesting nesting = {.parts = tp_quantile_of(parts + 1, rounds, 0.5)};
    for (size_t i = 1; i <= rounds; i++)
        alike += parts[i] == nesting.parts;
    nesting.varies = (double)alike < MOSTLY * (double)rounds;
    nesting.equal = (double)equal >= MOSTLY * (double)(rounds + 1);
    return nesting;
}

static bool waits_each_round(const struct tp_launch_sample *sample, const struct tp_cycle *cycle)
{
    size_t rounds = 0, next = 0;
    for (size_t i = 0; i < cycle->positions.count; i++) {
        const struct tp_keyed_launch *launch = &sample->launches.items[cycle->positions.at[i]];
        bool waited = false;
        for (; next < sample->waits.count && sample->waits.items[next].time_ns < launch->time_ns; next++) {
            uint32_t thread = sample->waits.items[next].thread;
            waited |= !thread || thread == launch->key->thread;
        }
        rounds += i && waited;
    }
    return (double)rounds >= MOSTLY * (double)(cycle->positions.count - 1);
}

// Whether the outer loop launches from a line that does not launch in every round of the inner one.
static bool has_own_lines(const struct chooser *chooser, const struct loop *outer, const struct loop *inner)
{
    bool only_bursts = true;
    for (const struct tp_cycle *cycle = outer->first; cycle < outer->end; cycle++) {
        const size_t *count = tp_map_get(&chooser->places, &cycle->key->place, sizeof(uint64_t));
        if (!cycle->bursts && (double)*count < MOSTLY * (double)inner->cycle->positions.count)
            return true;
        only_bursts &= cycle->bursts;
    }
    return only_bursts;
}

static size_t count_places(const struct loop *loop)
{
    TP_SCOPED(tp_map) places = {0};
    for (const struct tp_cycle *cycle = loop->first; cycle < loop->end; cycle++)
        tp_map_put(&places, &cycle->key->place, sizeof(uint64_t));
    return places.entries.count;
}

// Whether all of the inner loop lies within calls of a model or a compiled function that the outer one makes.
static bool is_inside_calls(const struct loop *outer, const struct loop *inner)
{
    TP_SCOPED(tp_map) calls = {0};
    for (const struct tp_cycle *cycle = outer->first; cycle < outer->end; cycle++)
        if (!cycle->bursts)
            tp_map_put(&calls, &cycle->key->call, sizeof(uint64_t))->value = &calls;
    bool has_calls = false;
    for (const struct tp_cycle *cycle = inner->first; cycle < inner->end; cycle++) {
        if (cycle->key->call && !tp_map_get(&calls, &cycle->key->call, sizeof(uint64_t)))
            return false;
        has_calls |= cycle->key->call != 0;
    }
    return has_calls;
}

static bool adds_little(const struct chooser *chooser, const struct loop *outer, const struct loop *inner)
{
    double own_ns = 0;
    ptrdiff_t keys = 0;
    for (const struct tp_cycle *cycle = outer->first; cycle < outer->end; cycle++) {
        keys += !cycle->bursts;
        for (size_t i = 0; !cycle->bursts && i + 1 < cycle->positions.count; i++) {
            const struct tp_keyed_launch *launch = &chooser->launches[cycle->positions.at[i]];
            own_ns += (double)(launch[1].gpu_ns - launch->gpu_ns);
        }
    }
    return keys && keys <= TP_MAX(2, (inner->end - inner->first) / 4) &&
           own_ns < SLIGHT_SHARE * span_ns(outer->cycle);
}

// With inputs of several shapes in turn, a line launches another kernel or graph in each round. That looks
// like an outer loop, but it adds no work.
static bool only_takes_turns(const struct loop *inner, struct nesting nesting)
{
    if (!nesting.equal)
        return false;
    if (inner->replays)
        return inner->waits;
    return inner->cycle->key->call ? count_places(inner) >= MODEL_PLACES : nesting.parts > 2;
}

// Whether the rounds of inner are steps in their own right, and not parts of outer's.
static bool stands_alone(const struct chooser *chooser, const struct loop *outer, const struct loop *inner)
{
    double least_share = inner->replays ? REPLAY_SHARE : outer->replays ? EVEN_SHARE : STEP_SHARE;
    if (inner->cycle->usual_share < least_share)
        return false;
    struct nesting nesting = nest(chooser, outer->cycle, inner->cycle);
    if (!nesting.parts)
        return false;
    // A model has the same layers every time, while requests differ in length.
    if (nesting.varies && inner->replays)
        return true;
    if (!has_own_lines(chooser, outer, inner) && (nesting.varies || only_takes_turns(inner, nesting)))
        return true;
    if (is_inside_calls(outer, inner))
        return false;
    if (nesting.varies || (inner->waits && nesting.parts > 2))
        return true;
    // A model that was captured piece by piece replays another graph in each round, and waits after the last.
    if (nesting.parts <= FEW_PARTS || (inner->replays && outer->replays >= nesting.parts))
        return false;
    return inner->replays || nesting.parts >= MANY_PARTS ||
           nesting.parts > 2 * outer->cycle->positions.count || adds_little(chooser, outer, inner);
}

// Of two loops that take turns, such as training and evaluation, or decoding and a prefill's layers.
static bool is_likelier(const struct loop *loop, const struct loop *rival)
{
    bool whole = loop->replays || loop->waits, rival_whole = rival->replays || rival->waits;
    return whole != rival_whole ? whole : loop->cycle->usual_ns > rival->cycle->usual_ns;
}

// The outermost loop within outer that stands alone. With a NULL outer, the outermost with that usual share.
static const struct loop *next_loop(const struct chooser *chooser, const struct loop *outer,
                                    double least_share)
{
    const struct loop *chosen = NULL;
    for (size_t i = outer ? (size_t)(outer - chooser->loops.items) + 1 : 0; i < chooser->loops.count; i++) {
        const struct loop *loop = &chooser->loops.items[i];
        if (chosen && (!is_likelier(loop, chosen) || nest(chooser, chosen->cycle, loop->cycle).parts))
            continue;
        if (outer ? stands_alone(chooser, outer, loop) : loop->cycle->usual_share >= least_share)
            chosen = loop;
    }
    return chosen;
}

static bool keeps_preparing(const struct tp_cycles *cycles, const struct tp_cycle *cycle,
                            const struct tp_periods *preparations)
{
    const struct tp_keyed_launch *launches = cycles->sample->launches.items;
    return tp_periods_meeting(preparations, launches[cycle->positions.at[cycle->positions.count / 2]].time_ns,
                              launches[last_of(cycle)].time_ns);
}

// The cycle that spans the most GPU time, among those that lie within these positions. Given preparations,
// only phases count that have stopped preparing.
static const struct tp_cycle *widest(const struct tp_cycles *cycles, size_t from, size_t to,
                                     const struct tp_periods *preparations)
{
    const struct tp_cycle *best = NULL;
    TP_EACH(cycle, cycles->regular) {
        if (cycle->positions.at[0] < from || last_of(cycle) >= to ||
            (best && span_ns(cycle) <= span_ns(best)))
            continue;
        if (!preparations ||
            (cycle->positions.count >= PHASE_ROUNDS && !keeps_preparing(cycles, cycle, preparations)))
            best = cycle;
    }
    return best;
}

static int by_count(const void *left, const void *right)
{
    const struct tp_cycle *a = left, *b = right;
    int order = TP_COMPARE(a->positions.count, b->positions.count);
    order = order ? order : TP_COMPARE(a->bursts, b->bursts);
    return order ? order : TP_COMPARE(a->key->index, b->key->index);
}

// Moves the cycles of the program's main phase to the front, by rising count, and returns their number.
static size_t gather_main_phase(struct tp_cycles *cycles, const struct tp_periods *preparations)
{
    // A compiler's own benchmarks repeat too, but it loads code to the end of them.
    const struct tp_cycle *found = widest(cycles, 0, SIZE_MAX, NULL);
    const struct tp_cycle *later = widest(cycles, last_of(found), SIZE_MAX, preparations);
    struct tp_cycle phase = later && keeps_preparing(cycles, found, preparations) ? *later : *found;
    struct tp_cycle *all = cycles->regular.items;
    size_t count = 0;
    // Threads that run side by side each have their own steps, so their mixed launches are the last resort.
    for (int mixed = 0; mixed < 2 && !count; mixed++) {
        for (size_t i = 0; i < cycles->regular.count; i++) {
            struct tp_cycle cycle = all[i];
            double shared_ns = fmin(cycle.to_ns, phase.to_ns) - fmax(cycle.from_ns, phase.from_ns);
            if (shared_ns < SAME_PHASE * span_ns(&phase) || cycle.key->concurrent != mixed)
                continue;
            all[i] = all[count];
            all[count++] = cycle;
        }
    }
    qsort(all, count, sizeof *all, by_count);
    return count;
}

static void group_loops(struct chooser *chooser, size_t count)
{
    const struct tp_cycle *cycle = chooser->cycles->regular.items, *end = cycle + count;
    while (cycle < end) {
        struct loop loop = {.first = cycle, .cycle = cycle};
        // The first and the last round may each lack some launches.
        for (; cycle < end && cycle->positions.count <= loop.first->positions.count * 51 / 50 + 1; cycle++) {
            loop.replays += cycle->key->replay && !cycle->bursts;
            if (cycle->bursts == loop.cycle->bursts ? cycle->usual_ns > loop.cycle->usual_ns
                                                    : loop.cycle->bursts)
                loop.cycle = cycle;
        }
        loop.end = cycle;
        loop.waits = waits_each_round(chooser->cycles->sample, loop.cycle);
        TP_PUSH(chooser->loops, loop);
    }
}

// What precedes the steps is warm-up, unless it is a phase like theirs, as in a series of benchmarks.
static bool holds_most(const struct tp_cycles *cycles, const struct tp_cycle *cycle,
                       const struct tp_periods *preparations)
{
    const struct tp_cycle *earlier = widest(cycles, 0, cycle->positions.at[0], preparations);
    double rest_ns =
        fmax(0, (double)cycles->sample->gpu_ns - cycle->to_ns) + (earlier ? span_ns(earlier) : 0);
    return span_ns(cycle) >= MOST_OF_PROGRAM * (span_ns(cycle) + rest_ns);
}

// A kernel that only some requests use cycles as the step does, but misses the others' steps.
static const struct tp_cycle *most_complete(const struct chooser *chooser, const struct tp_cycle *cycle)
{
    const struct tp_cycle *best = cycle;
    TP_EACH(loop, chooser->loops) {
        const struct tp_cycle *other = loop->cycle;
        if (other->positions.count > best->positions.count && other->usual_ns > best->usual_ns &&
            EQUAL_FACTOR * (double)other->usual_runs >= (double)cycle->usual_runs && !other->bursts)
            best = other;
    }
    return best;
}

const struct tp_cycle *tp_choose_step_cycle(struct tp_cycles *cycles, const struct tp_periods *preparations)
{
    if (!cycles->regular.count)
        return NULL;
    struct chooser chooser = {.cycles = cycles, .launches = cycles->sample->launches.items};
    group_loops(&chooser, gather_main_phase(cycles, preparations));
    TP_EACH(key, cycles->sample->keys) {
        size_t *count = tp_map_value(&chooser.places, &(*key)->place, sizeof(uint64_t), sizeof *count);
        *count += (*key)->coarse == *key ? cycles->launches[(*key)->index].count : 0;
    }
    const struct loop *loop = next_loop(&chooser, NULL, EVEN_SHARE);
    loop = loop ? loop : next_loop(&chooser, NULL, REPLAY_SHARE);
    const struct tp_cycle *cycle = NULL;
    for (; loop; loop = next_loop(&chooser, loop, 0))
        cycle = loop->cycle;
    cycle = cycle ? most_complete(&chooser, cycle) : NULL;
    free(chooser.loops.items);
    tp_map_release(&chooser.places);
    return cycle && holds_most(cycles, cycle, preparations) ? cycle : NULL;
}
