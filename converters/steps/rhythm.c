#include "converters/steps/rhythm.h"

#include "converters/steps/loops.h"

#include <math.h>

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
static struct tp_beat optimizer_beat(const struct tp_launch_sample *sample)
{
    // An optimizer's step ends where its thread launches something else.
    struct seen {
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
    free(seen);
    return (struct tp_beat){.key = best, .positions = {firsts.items, count}, .bursts = true};
}

static bool is_member(const struct tp_beats *beats, const struct tp_beat *beat,
                      const struct tp_launch_key *key)
{
    struct tp_positions own = beats->launches[key->index], rounds = beat->positions;
    double needed = MEMBER_SHARE * (double)(rounds.count - 1);
    if ((double)own.count < needed || key->concurrent > beat->key->concurrent ||
        (beat->key->lane && key->lane && key->lane != beat->key->lane))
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
static const struct tp_launch_key *new_member(const struct tp_beats *beats, const struct tp_beat *beat,
                                              size_t position, bool *given)
{
    const struct tp_launch_key *fine = beats->sample->launches.items[position].key;
    if (given[fine->index])
        return NULL;
    given[fine->index] = true;
    if (is_member(beats, beat, fine->coarse))
        return fine->coarse;
    return is_member(beats, beat, fine) ? fine : NULL;
}

// How many steps the pair would give, less those of the beat.
static double miscount(const struct tp_beats *beats, const struct tp_beat *beat, struct tp_rhythm rhythm)
{
    struct tp_positions openers = beats->launches[rhythm.opener->index];
    struct tp_positions closers = beats->launches[rhythm.closer->index];
    size_t steps = 0, next = 0;
    for (size_t i = 0; i < openers.count; i++) {
        size_t before = next;
        while (next < closers.count && closers.at[next] < openers.at[i])
            next++;
        steps += !i || next > before;
    }
    return fabs((double)steps - (double)beat->positions.count);
}

// The member that the program launched first. Counts for each step come out whole only if steps begin there.
static const struct tp_launch_key *first_member(const struct tp_beats *beats, const struct tp_beat *beat)
{
    const struct tp_keyed_launch *launches = beats->sample->launches.items;
    size_t first = beat->positions.at[0], position;
    // The first round may have more launches than the others.
    TP_FIRST_WHERE(position, first, launches[position].runs + 2 * beat->usual_runs >= launches[first].runs);
    bool *given = tp_alloc(beats->sample->keys.count, sizeof *given);
    const struct tp_launch_key *member = NULL;
    for (; !member && position <= first; position++)
        member = new_member(beats, beat, position, given);
    free(given);
    return member ? member : beat->key;
}

static struct tp_rhythm delimit(const struct tp_beats *beats, const struct tp_beat *beat)
{
    const struct tp_launch_key *opener = first_member(beats, beat);
    struct tp_rhythm best = {.opener = opener, .closer = opener};
    double least = miscount(beats, beat, best);
    // Backwards from the end of the last round, since a closer must follow all openers of its step.
    size_t last = beat->positions.at[beat->positions.count - 1];
    size_t position =
        TP_MIN(2 * last - beat->positions.at[beat->positions.count - 2], beats->sample->launches.count);
    bool *given = tp_alloc(beats->sample->keys.count, sizeof *given);
    for (size_t tried = 0; least > 0 && tried <= CLOSERS_TRIED; tried++) {
        const struct tp_launch_key *closer = tried ? NULL : beat->key;
        while (!closer && position)
            closer = new_member(beats, beat, --position, given);
        struct tp_rhythm rhythm = {.opener = opener, .closer = closer};
        double error = closer ? miscount(beats, beat, rhythm) : INFINITY;
        if (error < least) {
            least = error;
            best = rhythm;
        }
    }
    free(given);
    if (least <= 1 + (1 - MEMBER_SHARE) * (double)beat->positions.count)
        return best;
    return beat->bursts ? (struct tp_rhythm){0}
                        : (struct tp_rhythm){.opener = beat->key, .closer = beat->key};
}

static bool has_replays(const struct tp_beats *beats, const struct tp_beat *beat)
{
    for (size_t k = 0; k < beats->sample->keys.count; k++)
        if (beats->sample->keys.items[k]->replay && is_member(beats, beat, beats->sample->keys.items[k]))
            return true;
    return false;
}

static struct tp_rhythm by_optimizer(const struct tp_beats *beats)
{
    const struct tp_launch_sample *sample = beats->sample;
    struct tp_beat beat = optimizer_beat(sample);
    struct tp_positions steps = beat.positions;
    struct tp_rhythm rhythm = {0};
    if (steps.count && tp_optimizer_leads(sample, steps.count, sample->launches.items[steps.at[0]].time_ns,
                                          sample->launches.items[steps.at[steps.count - 1]].time_ns)) {
        tp_measure_beat(sample, &beat);
        rhythm = delimit(beats, &beat);
    }
    free((void *)steps.at);
    rhythm.source = rhythm.opener ? TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER : rhythm.source;
    rhythm.stride = 1;
    return rhythm;
}

static struct tp_rhythm by_repetition(struct tp_beats *beats, const struct tp_periods *preparations)
{
    const struct tp_beat *beat = tp_choose_step_beat(beats, preparations);
    struct tp_rhythm rhythm = beat ? delimit(beats, beat) : (struct tp_rhythm){0};
    if (!beat || !rhythm.opener)
        return rhythm;
    rhythm.source = has_replays(beats, beat) ? TPAGENT__STEP_SOURCE__STEP_SOURCE_REPLAYS
                                             : TPAGENT__STEP_SOURCE__STEP_SOURCE_LAUNCHES;
    rhythm.stride = beat->bursts ? 1 : (unsigned)TP_MAX(1, __builtin_popcountll(beat->key->devices));
    return rhythm;
}

struct tp_rhythm tp_find_rhythm(const struct tp_launch_sample *sample, const struct tp_periods *preparations)
{
    struct tp_beats beats = tp_find_beats(sample);
    struct tp_rhythm rhythm = by_optimizer(&beats);
    if (!rhythm.opener)
        rhythm = by_repetition(&beats, preparations);
    tp_beats_release(&beats);
    return rhythm;
}
