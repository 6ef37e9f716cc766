#include "converters/collect/paced_steps.h"

// A faster host saves no more than the time in which the GPU did not compute.
static struct tp_swept_step paced(struct tp_swept_step own, const struct tp_host_pace *pace,
                                  const struct tp_steps *steps, bool with_long_pauses)
{
    double share = 1 - 1 / tp_pace_of_step(pace, (size_t)(own.step - steps->list.items));
    double brief_ns = share * (double)own.host.brief_ns;
    double long_ns = with_long_pauses ? share * (double)own.host.long_ns : 0;
    own.ns = tp_whole(fmax((double)own.ns - brief_ns - long_ns, (double)own.compute_ns));
    own.host = (struct tp_host_time){tp_whole((double)own.host.brief_ns - brief_ns),
                                     tp_whole((double)own.host.long_ns - long_ns)};
    return own;
}

// How unlike each other that leaves the steps of a size.
static double spread_left(const tp_step_series *series, const struct tp_host_pace *pace,
                          const struct tp_step_loads *loads, bool with_long_pauses)
{
    TP_SCOPED(tp_table) rows = {0};
    TP_EACH(own, *series) {
        struct tp_swept_step step = paced(*own, pace, loads->steps, with_long_pauses);
        tp_file_step_load(loads, &rows, &step);
    }
    double squares = 0;
    TP_EACH(row, rows.rows) {
        struct tp_step_spread spread = tp_step_spread_of(&row->stats);
        squares += spread.squares / pow(fmax(spread.usual_ns, 1), 2);
    }
    return squares;
}

void tp_pace_steps(tp_step_series *series, const struct tp_host_pace *pace, const struct tp_step_loads *loads,
                   struct tp_table *rows)
{
    // A long pause follows the host's pace if it is code, and does not if it is a sleep or waits for input.
    bool long_is_code = spread_left(series, pace, loads, true) < spread_left(series, pace, loads, false);
    TP_EACH(own, *series) {
        *own = paced(*own, pace, loads->steps, long_is_code);
        tp_file_step_load(loads, rows, own);
    }
}
