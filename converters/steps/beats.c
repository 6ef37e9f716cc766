#include "converters/steps/beats.h"

enum {
    FEWEST_BEATS = 3,
    MEDIAN_PICKS = 101,
};

// An interval is of the usual length within this factor. About 40% of the intervals between random events
// are.
#define USUAL_FACTOR 1.75
#define REGULAR_SHARE 0.6

static int by_value(const void *left, const void *right)
{
    return TP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

uint64_t tp_quantile_of(uint64_t *values, size_t count, double fraction)
{
    if (!count)
        return 0;
    qsort(values, count, sizeof *values, by_value);
    return values[(size_t)(fraction * (double)(count - 1))];
}

static uint64_t runs_after(const struct tp_launch_sample *sample, struct tp_positions positions, size_t i)
{
    return sample->launches.items[positions.at[i + 1]].runs - sample->launches.items[positions.at[i]].runs;
}

static uint64_t median_interval(const struct tp_launch_sample *sample, struct tp_positions positions)
{
    uint64_t picks[MEDIAN_PICKS];
    size_t intervals = positions.count - 1;
    size_t count = TP_MIN(intervals, (size_t)MEDIAN_PICKS);
    // A prime stride, so that the picks do not fall in with a period of the intervals themselves.
    for (size_t i = 0; i < count; i++)
        picks[i] = runs_after(sample, positions, i * 1000003 % intervals);
    return tp_quantile_of(picks, count, 0.5);
}

bool tp_measure_beat(const struct tp_launch_sample *sample, struct tp_beat *beat)
{
    const struct tp_keyed_launch *launches = sample->launches.items;
    const uint32_t *at = beat->positions.at;
    size_t intervals = beat->positions.count - 1, usual = 0;
    beat->usual_runs = median_interval(sample, beat->positions);
    uint64_t most = (uint64_t)((double)beat->usual_runs * USUAL_FACTOR);
    uint64_t fewest = (uint64_t)((double)beat->usual_runs / USUAL_FACTOR);
    uint64_t usual_ns = 0;
    for (size_t i = 0; i < intervals; i++) {
        uint64_t runs = runs_after(sample, beat->positions, i);
        if (runs > fewest && runs <= most) {
            usual++;
            usual_ns += launches[at[i + 1]].gpu_ns - launches[at[i]].gpu_ns;
        }
    }
    double span_ns = (double)(launches[at[intervals]].gpu_ns - launches[at[0]].gpu_ns);
    beat->usual_ns = (double)usual_ns;
    beat->usual_share = span_ns > 0 ? beat->usual_ns / span_ns : 0;
    beat->from_ns = (double)launches[at[0]].gpu_ns;
    beat->to_ns = beat->from_ns + span_ns + span_ns / (double)intervals;
    return (double)usual >= REGULAR_SHARE * (double)intervals;
}

static struct tp_positions burst_starts(struct tp_beats *beats, const struct tp_beat *beat)
{
    TP_ARRAY(uint32_t) starts = {0};
    TP_PUSH(starts, beat->positions.at[0]);
    for (size_t i = 0; i + 1 < beat->positions.count; i++)
        if ((double)runs_after(beats->sample, beat->positions, i) > USUAL_FACTOR * (double)beat->usual_runs)
            TP_PUSH(starts, beat->positions.at[i + 1]);
    struct tp_positions kept = {tp_arena_copy(&beats->memory, starts.items, starts.count * sizeof(uint32_t)),
                                starts.count};
    free(starts.items);
    return kept;
}

static void list_launches(struct tp_beats *beats)
{
    const struct tp_launch_sample *sample = beats->sample;
    size_t *counts = tp_alloc(sample->keys.count, sizeof *counts);
    uint32_t **lists = tp_alloc(sample->keys.count, sizeof *lists);
    for (size_t i = 0; i < sample->launches.count; i++) {
        const struct tp_launch_key *key = sample->launches.items[i].key;
        counts[key->index]++;
        counts[key->coarse->index] += key->coarse != key;
    }
    for (size_t k = 0; k < sample->keys.count; k++)
        beats->launches[k].at = lists[k] = tp_arena_alloc(&beats->memory, counts[k] * sizeof(uint32_t));
    for (uint32_t i = 0; i < sample->launches.count; i++) {
        const struct tp_launch_key *key = sample->launches.items[i].key;
        lists[key->index][beats->launches[key->index].count++] = i;
        if (key->coarse != key)
            lists[key->coarse->index][beats->launches[key->coarse->index].count++] = i;
    }
    free(lists);
    free(counts);
}

struct tp_beats tp_find_beats(const struct tp_launch_sample *sample)
{
    struct tp_beats beats = {.sample = sample};
    beats.launches = tp_arena_alloc(&beats.memory, sample->keys.count * sizeof *beats.launches);
    list_launches(&beats);
    for (size_t k = 0; k < sample->keys.count; k++) {
        struct tp_beat beat = {.key = sample->keys.items[k], .positions = beats.launches[k]};
        const struct tp_launch_key *coarse = beat.key->coarse;
        bool same_as_coarse =
            coarse != beat.key && beats.launches[coarse->index].count == beat.positions.count;
        if (beat.positions.count < FEWEST_BEATS || same_as_coarse)
            continue;
        if (tp_measure_beat(sample, &beat))
            TP_PUSH(beats.regular, beat);
        struct tp_beat bursts = {.key = beat.key, .positions = burst_starts(&beats, &beat), .bursts = true};
        if (bursts.positions.count >= FEWEST_BEATS && tp_measure_beat(sample, &bursts))
            TP_PUSH(beats.regular, bursts);
    }
    return beats;
}

void tp_beats_release(struct tp_beats *beats)
{
    free(beats->regular.items);
    tp_arena_free(&beats->memory);
}
