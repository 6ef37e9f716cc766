#include "converters/steps/cycles.h"

#include "converters/util/median.h"

enum {
    FEWEST_LAUNCHES = 3,
    MEDIAN_PICKS = 101,
};

// An interval is of the usual length within this factor. About 40% of the intervals between random events
// are.
#define USUAL_FACTOR 1.75
#define REGULAR_SHARE 0.6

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

bool tp_measure_cycle(const struct tp_launch_sample *sample, struct tp_cycle *cycle)
{
    const struct tp_keyed_launch *launches = sample->launches.items;
    const uint32_t *at = cycle->positions.at;
    size_t intervals = cycle->positions.count - 1, usual = 0;
    cycle->usual_runs = median_interval(sample, cycle->positions);
    uint64_t most = (uint64_t)((double)cycle->usual_runs * USUAL_FACTOR);
    uint64_t fewest = (uint64_t)((double)cycle->usual_runs / USUAL_FACTOR);
    uint64_t usual_ns = 0;
    for (size_t i = 0; i < intervals; i++) {
        uint64_t runs = runs_after(sample, cycle->positions, i);
        if (runs > fewest && runs <= most) {
            usual++;
            usual_ns += launches[at[i + 1]].gpu_ns - launches[at[i]].gpu_ns;
        }
    }
    double span_ns = (double)(launches[at[intervals]].gpu_ns - launches[at[0]].gpu_ns);
    cycle->usual_ns = (double)usual_ns;
    cycle->usual_share = span_ns > 0 ? cycle->usual_ns / span_ns : 0;
    cycle->from_ns = (double)launches[at[0]].gpu_ns;
    cycle->to_ns = cycle->from_ns + span_ns + span_ns / (double)intervals;
    return (double)usual >= REGULAR_SHARE * (double)intervals;
}

static struct tp_positions burst_starts(struct tp_cycles *cycles, const struct tp_cycle *cycle)
{
    TP_FREED TP_ARRAY(uint32_t) starts = {0};
    TP_PUSH(starts, cycle->positions.at[0]);
    for (size_t i = 0; i + 1 < cycle->positions.count; i++)
        if ((double)runs_after(cycles->sample, cycle->positions, i) >
            USUAL_FACTOR * (double)cycle->usual_runs)
            TP_PUSH(starts, cycle->positions.at[i + 1]);
    size_t size = starts.count * sizeof *starts.items;
    return (struct tp_positions){tp_arena_copy(&cycles->memory, starts.items, size), starts.count};
}

static void list_launches(struct tp_cycles *cycles)
{
    const struct tp_launch_sample *sample = cycles->sample;
    struct tp_positions *lists = cycles->launches;
    TP_EACH(launch, sample->launches) {
        lists[launch->key->index].count++;
        lists[launch->key->coarse->index].count += launch->key->coarse != launch->key;
    }
    for (size_t k = 0; k < sample->keys.count; k++)
        lists[k] =
            (struct tp_positions){.at = tp_arena_alloc(&cycles->memory, lists[k].count * sizeof(uint32_t))};
    for (uint32_t i = 0; i < sample->launches.count; i++) {
        const struct tp_launch_key *key = sample->launches.items[i].key;
        struct tp_positions *fine = &lists[key->index], *coarse = &lists[key->coarse->index];
        fine->at[fine->count++] = i;
        if (coarse != fine)
            coarse->at[coarse->count++] = i;
    }
}

struct tp_cycles tp_find_cycles(const struct tp_launch_sample *sample)
{
    struct tp_cycles cycles = {.sample = sample};
    cycles.launches = tp_arena_alloc(&cycles.memory, sample->keys.count * sizeof *cycles.launches);
    list_launches(&cycles);
    for (size_t k = 0; k < sample->keys.count; k++) {
        struct tp_cycle cycle = {.key = sample->keys.items[k], .positions = cycles.launches[k]};
        const struct tp_launch_key *coarse = cycle.key->coarse;
        bool same_as_coarse =
            coarse != cycle.key && cycles.launches[coarse->index].count == cycle.positions.count;
        if (cycle.positions.count < FEWEST_LAUNCHES || same_as_coarse)
            continue;
        if (tp_measure_cycle(sample, &cycle))
            TP_PUSH(cycles.regular, cycle);
        struct tp_cycle bursts = {
            .key = cycle.key, .positions = burst_starts(&cycles, &cycle), .bursts = true};
        if (bursts.positions.count >= FEWEST_LAUNCHES && tp_measure_cycle(sample, &bursts))
            TP_PUSH(cycles.regular, bursts);
    }
    return cycles;
}

void tp_cycles_release(struct tp_cycles *cycles)
{
    free(cycles->regular.items);
    tp_arena_release(&cycles->memory);
}
