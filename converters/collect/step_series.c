#include "converters/collect/step_series.h"

#include "converters/profile/load.h"
#include "converters/util/interval.h"

enum {
    // A run's steps are divided into this many blocks, to see how they wander.
    BLOCKS = 10,
};

// A step of the main loop, against the others of its size. A long one is clipped, since a comparison gives
// what is clipped off an interval of its own.
struct residual {
    // Among the main loop's steps, timed or not.
    uint32_t position;
    uint32_t block;
    float usual_ns;
    float distance_ns;
    float excess_ns;
};

typedef TP_ARRAY(struct residual) residual_list;

static residual_list residuals_of(const tp_step_series *series, const struct tp_step_loads *loads,
                                  struct tp_table *rows)
{
    TP_FREED struct tp_step_spread *spreads = tp_alloc(rows->rows.count, sizeof *spreads);
    for (size_t i = 0; i < rows->rows.count; i++)
        spreads[i] = tp_step_spread_of(&rows->rows.items[i].stats);
    residual_list residuals = {0};
    const struct tp_step *passed = loads->steps->list.items;
    uint32_t beside = 0;
    TP_EACH(own, *series) {
        for (; passed < own->step; passed++)
            beside += tp_step_is_beside(loads->steps, passed);
        struct tp_key size = tp_size_of_step(loads, own);
        const struct tp_row *row = tp_table_find(rows, &size);
        if (!row || !own->in_step_time || own->step->favoured || tp_step_is_beside(loads->steps, own->step))
            continue;
        size_t block = (size_t)(own->step - loads->steps->list.items) * BLOCKS / loads->steps->list.count;
        const struct tp_step_spread *spread = &spreads[row - rows->rows.items];
        double clipped_ns = fmin((double)own->ns, spread->limit_ns);
        TP_PUSH(residuals, (struct residual){own->step->number - beside, (uint32_t)block,
                                             (float)spread->usual_ns, (float)(clipped_ns - spread->usual_ns),
                                             (float)((double)own->ns - clipped_ns)});
    }
    return residuals;
}

static double wander_of(const residual_list *residuals)
{
    double sums[BLOCKS] = {0}, counts[BLOCKS] = {0};
    double squares = 0, sum = 0, usual_ns = 0;
    TP_EACH(own, *residuals) {
        squares += pow(own->distance_ns, 2);
        sums[own->block] += own->distance_ns;
        counts[own->block]++;
        sum += own->distance_ns;
        usual_ns += own->usual_ns;
    }
    double block_squares = 0, blocks = 0;
    for (size_t block = 0; block < BLOCKS; block++) {
        block_squares += pow(sums[block] - counts[block] * sum / (double)residuals->count, 2);
        blocks += counts[block] > 0;
    }
    if (!(blocks > 1 && usual_ns > 0))
        return 0;
    return (pow(tp_student_factor(blocks - 1), 2) * block_squares * blocks / (blocks - 1) -
            pow(tp_student_factor(INFINITY), 2) * squares) /
           (usual_ns * usual_ns);
}

// The excess of the steps that lie whole periods from that one. Empty unless all of them are long.
static struct tp_moments at_period(const residual_list *residuals, uint32_t position, uint32_t period)
{
    struct tp_moments excess = {0};
    for (uint64_t wanted = position % period;; wanted += period) {
        size_t i;
        TP_FIRST_WHERE(i, residuals->count, residuals->items[i].position >= wanted);
        if (i == residuals->count)
            return excess;
        if (residuals->items[i].position != wanted)
            continue;
        if (!(residuals->items[i].excess_ns > 0))
            return (struct tp_moments){0};
        tp_moments_add(&excess, residuals->items[i].excess_ns);
    }
}

static double regularity_of(const residual_list *residuals)
{
    const struct residual *longest = residuals->items;
    struct tp_moments all = {0};
    TP_EACH(own, *residuals) {
        longest = own->excess_ns > longest->excess_ns ? own : longest;
        tp_moments_add(&all, own->excess_ns);
    }
    uint32_t last = residuals->items[residuals->count - 1].position;
    for (uint32_t period = 2; all.sum > 0 && period <= last / 2 + 1; period++) {
        struct tp_moments own = at_period(residuals, longest->position, period);
        // Any two steps have a period, so theirs must also fit the loop's start, as an epoch's does.
        if (own.count < 2 || (own.count == 2 && (longest->position + 1) % period > 1))
            continue;
        // Their number is not left to chance: where a run begins and ends decides only whether it has one
        // more.
        double variance = own.count * tp_variance_of(&own) + pow(own.sum / own.count, 2) / 4;
        return fmax(own.squares - variance, 0) / all.squares;
    }
    return 0;
}

static double series_error_of(const tp_step_series *series, const struct tp_steps *steps)
{
    struct tp_moments totals = {0};
    double open_ns = 0;
    TP_EACH(own, *series) {
        if (!own->in_step_time || !tp_step_is_beside(steps, own->step))
            continue;
        if (open_ns > 0 && !tp_step_is_beside(steps, own->step - 1)) {
            tp_moments_add(&totals, open_ns);
            open_ns = 0;
        }
        open_ns += (double)own->ns;
    }
    tp_moments_add(&totals, open_ns);
    if (totals.count < 2)
        return 0;
    // No time is more exact than a nanosecond, and 0 would say that the error is not known.
    return tp_student_factor(totals.count - 1) * fmax(sqrt(totals.count * tp_variance_of(&totals)), 1) /
           totals.sum;
}

void tp_describe_series(const tp_step_series *series, const struct tp_step_loads *loads,
                        struct tp_table *rows, Tpagent__Steps *result)
{
    TP_FREED residual_list residuals = residuals_of(series, loads, rows);
    if (!residuals.count)
        return;
    result->wander = wander_of(&residuals);
    result->regularity = regularity_of(&residuals);
    result->series_error = series_error_of(series, loads->steps);
}
