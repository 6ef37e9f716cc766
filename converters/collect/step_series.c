#include "converters/collect/step_series.h"

#include "converters/profile/load.h"

size_t tp_block_of_step(const struct tp_steps *steps, const struct tp_step *step)
{
    if (!step || !tp_step_is_timed(steps, step) || tp_step_is_beside(steps, step))
        return TP_NO_BLOCK;
    return (size_t)(step - steps->list.items) * TP_STEP_BLOCKS / steps->list.count;
}

// A step's residual is its distance from the mean of its size. Long steps are clipped, since a comparison
// gives them an interval of their own.
double tp_series_wander(const struct tp_step_series *series, const struct tp_step_loads *loads,
                        struct tp_table *rows, const struct tp_host_pace *pace)
{
    double factors[TP_STEP_BLOCKS], sums[TP_STEP_BLOCKS] = {0}, counts[TP_STEP_BLOCKS] = {0};
    tp_pace_of_blocks(pace, factors);
    TP_FREED struct tp_step_spread *spreads = tp_alloc(rows->rows.count, sizeof *spreads);
    for (size_t i = 0; i < rows->rows.count; i++)
        spreads[i] = tp_step_spread_of(&rows->rows.items[i].stats);
    double squares = 0, sum = 0, count = 0, usual_ns = 0;
    TP_EACH(own, series->list) {
        struct tp_key size = tp_size_of_step(loads, own->step, own->was_seen);
        const struct tp_row *row = tp_table_find(rows, &size);
        size_t block = tp_block_of_step(loads->steps, own->step);
        if (!row || own->step->favoured || block == TP_NO_BLOCK)
            continue;
        const struct tp_step_spread *spread = &spreads[row - rows->rows.items];
        double residual = fmin(own->ns, spread->limit_ns) - spread->usual_ns;
        squares += residual * residual;
        residual -= own->brief_host_ns * (1 - 1 / factors[block]);
        sums[block] += residual;
        counts[block]++;
        sum += residual;
        count++;
        usual_ns += spread->usual_ns;
    }
    double block_squares = 0, blocks = 0;
    for (size_t block = 0; block < TP_STEP_BLOCKS; block++) {
        block_squares += count ? pow(sums[block] - counts[block] * sum / count, 2) : 0;
        blocks += counts[block] > 0;
    }
    return blocks > 1 && usual_ns > 0
               ? (block_squares * blocks / (blocks - 1) - squares) / (usual_ns * usual_ns)
               : 0;
}
