// The step's cycle is that of an optimizer if the sample shows one at work, and otherwise the one that
// loops.c chooses. But a cycle's key may lie anywhere in the step, and be launched several times in it. So
// among the members, the keys that nearly every round launches, the first becomes the opener. The closer is
// the member that, paired with it, gives the number of steps nearest to the cycle's.
#include "converters/steps/cycles.h"

enum {
    // What follows an optimizer's last step may be this many times as much as all its steps.
    LONGEST_SEQUEL = 4,
    CLOSERS_TRIED = 64,
};

// A member of a loop is launched in this share of its rounds.
#define MEMBER_SHARE 0.9

bool tp_optimizer_leads(const struct tp_launch_sample *sample, uint64_t steps, uint64_t first_ns,
                        uint64_t last_ns)
{
    uint64_t before = tp_sample_runs_before(sample, tp_sample_position(sample, first_ns));
    uint64_t until = tp_sample_runs_before(sample, tp_sample_position(sample, last_ns));
    return steps > 1 && sample->runs - until <= LONGEST_SEQUEL * TP_MAX(until - before, steps);
}

// The first launch of one of the optimizer's kernels in each of its steps. The caller frees the positions.
static struct tp_cycle optimizer_cycle(const struct tp_launch_sample *sample)
{
    // An optimizer's step ends where its thread launches something else.
    TP_FREED struct seen {
        uint32_t step;
        uint32_t count;
    } *seen = tp_alloc(sample->keys.count, sizeof *seen);
    TP_ARRAY(uint32_t) firsts = {0};
    const struct tp_launch_key *best = NULL, *last = NULL;
    for (uint32_t i = 0, step = 1; i < sample->launches.count; i++) {
        const struct tp_launch_key *key = sample->launches.items[i].key;
        if (!key->optimizer && last && key->thread == last->thread) {
            step++;
            last = NULL;
        }
        last = key->optimizer ? key : last;
        if (!key->optimizer || seen[key->index].step == step)
            continue;
        seen[key->index] = (struct seen){step, seen[key->index].count + 1};
        best = !best || seen[key->index].count >= seen[best->index].count ? key : best;
        TP_PUSH(firsts, i);
    }
    size_t count = 0;
    for (size_t i = 0; i < firsts.count; i++)
        if (sample->launches.items[firsts.items[i]].key == best)
            firsts.items[count++] = firsts.items[i];
    return (struct tp_cycle){.key = best, .positions = {firsts.items, count}, .bursts = true};
}

static bool is_member(const struct tp_cycles *cycles, const struct tp_cycle *cycle,
                      const struct tp_launch_key *key)
{
    struct tp_positions own = cycles->launches[key->index], rounds = cycle->positions;
    double needed = MEMBER_SHARE * (double)(rounds.count - 1);
    if ((double)own.count < needed || key->concurrent > cycle->key->concurrent ||
        (cycle->key->lane && key->lane && key->lane != cycle->key->lane))
        return false;
    size_t present = 0;
    for (size_t round = 0, next = 0; round + 1 < rounds.count; round++) {
        while (next < own.count && own.at[next] < rounds.at[round])
            next++;
        present += next < own.count && own.at[next] < rounds.at[round + 1];
    }
    return (double)present >= needed;
}

// The member among the two keys of the launch at that position, unless it was given before.
static const struct tp_launch_key *new_member(const struct tp_cycles *cycles, const struct tp_cycle *cycle,
                                              size_t position, bool *given)
{
    const struct tp_launch_key *fine = cycles->sample->launches.items[position].key;
    if (given[fine->index])
        return NULL;
    given[fine->index] = true;
    if (is_member(cycles, cycle, fine->coarse))
        return fine->coarse;
    return is_member(cycles, cycle, fine) ? fine : NULL;
}

// How many steps the pair would give, less those of the cycle.
static double miscount(const struct tp_cycles *cycles, const struct tp_cycle *cycle,
                       struct tp_delimiters delimiters)
{
    struct tp_positions openers = cycles->launches[delimiters.opener->index];
    struct tp_positions closers = cycles->launches[delimiters.closer->index];
    size_t steps = 0, next = 0;
    for (size_t i = 0; i < openers.count; i++) {
        size_t before = next;
        while (next < closers.count && closers.at[next] < openers.at[i])
            next++;
        steps += !i || next > before;
    }
    return fabs((double)steps - (double)cycle->positions.count);
}

// The member that the program launched first. Counts for each step come out whole only if steps begin there.
static const struct tp_launch_key *first_member(const struct tp_cycles *cycles, const struct tp_cycle *cycle)
{
    const struct tp_keyed_launch *launches = cycles->sample->launches.items;
    size_t first = cycle->positions.at[0], position;
    // The first round may have more launches than the others.
    TP_FIRST_WHERE(position, first, launches[position].runs + 2 * cycle->usual_runs >= launches[first].runs);
    TP_FREED bool *given = tp_alloc(cycles->sample->keys.count, sizeof *given);
    const struct tp_launch_key *member = NULL;
    for (; !member && position <= first; position++)
        member = new_member(cycles, cycle, position, given);
    return member ? member : cycle->key;
}

static struct tp_delimiters delimit(const struct tp_cycles *cycles, const struct tp_cycle *cycle)
{
    const struct tp_launch_key *opener = first_member(cycles, cycle);
    struct tp_delimiters best = {.opener = opener, .closer = opener};
    double least = miscount(cycles, cycle, best);
    // Backwards from the end of the last round, since a closer must follow all openers of its step.
    size_t last = cycle->positions.at[cycle->positions.count - 1];
    size_t position =
        TP_MIN(2 * last - cycle->positions.at[cycle->positions.count - 2], cycles->sample->launches.count);
    TP_FREED bool *given = tp_alloc(cycles->sample->keys.count, sizeof *given);
    for (size_t tried = 0; least > 0 && tried <= CLOSERS_TRIED; tried++) {
        const struct tp_launch_key *closer = tried ? NULL : cycle->key;
        while (!closer && position)
            closer = new_member(cycles, cycle, --position, given);
        struct tp_delimiters delimiters = {.opener = opener, .closer = closer};
        double error = closer ? miscount(cycles, cycle, delimiters) : INFINITY;
        if (error < least) {
            least = error;
            best = delimiters;
        }
    }
    if (least <= 1 + (1 - MEMBER_SHARE) * (double)cycle->positions.count)
        return best;
    return cycle->bursts ? (struct tp_delimiters){0}
                         : (struct tp_delimiters){.opener = cycle->key, .closer = cycle->key};
}

static bool has_replays(const struct tp_cycles *cycles, const struct tp_cycle *cycle)
{
    for (size_t k = 0; k < cycles->sample->keys.count; k++)
        if (cycles->sample->keys.items[k]->replay && is_member(cycles, cycle, cycles->sample->keys.items[k]))
            return true;
    return false;
}

static struct tp_delimiters by_optimizer(const struct tp_cycles *cycles)
{
    const struct tp_launch_sample *sample = cycles->sample;
    struct tp_cycle cycle = optimizer_cycle(sample);
    struct tp_positions steps = cycle.positions;
    struct tp_delimiters delimiters = {0};
    if (steps.count && tp_optimizer_leads(sample, steps.count, sample->launches.items[steps.at[0]].time_ns,
                                          sample->launches.items[steps.at[steps.count - 1]].time_ns)) {
        tp_measure_cycle(sample, &cycle);
        delimiters = delimit(cycles, &cycle);
    }
    free(steps.at);
    delimiters.source = delimiters.opener ? TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER : delimiters.source;
    delimiters.stride = 1;
    return delimiters;
}

static struct tp_delimiters by_repetition(struct tp_cycles *cycles, const struct tp_periods *preparations)
{
    const struct tp_cycle *cycle = tp_choose_step_cycle(cycles, preparations);
    struct tp_delimiters delimiters = cycle ? delimit(cycles, cycle) : (struct tp_delimiters){0};
    if (!cycle || !delimiters.opener)
        return delimiters;
    delimiters.source = has_replays(cycles, cycle) ? TPAGENT__STEP_SOURCE__STEP_SOURCE_REPLAYS
                                                   : TPAGENT__STEP_SOURCE__STEP_SOURCE_LAUNCHES;
    delimiters.stride = cycle->bursts ? 1 : (unsigned)TP_MAX(1, __builtin_popcountll(cycle->key->devices));
    return delimiters;
}

struct tp_delimiters tp_find_delimiters(const struct tp_launch_sample *sample,
                                        const struct tp_periods *preparations)
{
    TP_SCOPED(tp_cycles) cycles = tp_find_cycles(sample);
    struct tp_delimiters delimiters = by_optimizer(&cycles);
    return delimiters.opener ? delimiters : by_repetition(&cycles, preparations);
}
