// Usual steps give a normal error. Long ones are rare events, whose sum has a gamma interval (Fay and Feuer,
// 1997): one stall proves little, and a run that had none could have had one.
#include "converters/compare/timing.h"

void tp_timing_add(struct tp_timing *sum, const struct tp_timing *part, double weight)
{
    sum->ns += weight * part->ns;
    sum->squared_error += weight * weight * part->squared_error;
    sum->excess_ns += weight * part->excess_ns;
    sum->excess_squares += weight * weight * part->excess_squares;
    sum->brief_host_ns += weight * part->brief_host_ns;
    sum->long_host_ns += weight * part->long_host_ns;
    sum->idle_ns += weight * part->idle_ns;
    sum->own_ns += weight * part->own_ns;
}

struct tp_timing tp_without_own_cost(struct tp_timing timing)
{
    timing.ns -= timing.own_ns;
    timing.brief_host_ns = fmax(timing.brief_host_ns - timing.own_ns, 0);
    timing.idle_ns = fmax(timing.idle_ns - timing.own_ns, 0);
    timing.own_ns = 0;
    return timing;
}

// By the cube root of Wilson and Hilferty.
static double gamma_quantile(double mean, double variance, double deviations)
{
    double skew = mean > 0 ? variance / (9 * mean * mean) : 0;
    return mean * pow(fmax(1 - skew + deviations * sqrt(skew), 0), 3);
}

static double usual_event_ns(const struct tp_timing *timing)
{
    return timing->excess_ns > 0 ? timing->excess_squares / timing->excess_ns : 0;
}

// Of the long steps alone, if there might have been one more of that size.
static struct tp_reach long_reach(const struct tp_timing *timing, double event_ns)
{
    double deviations = tp_student_factor(INFINITY), ns = timing->excess_ns, squares = timing->excess_squares;
    double least_ns = gamma_quantile(ns, squares, -deviations);
    double most_ns = gamma_quantile(ns + event_ns, squares + event_ns * event_ns, deviations);
    return (struct tp_reach){-log1p((least_ns - ns) / timing->ns), log1p((most_ns - ns) / timing->ns)};
}

struct tp_ratio tp_ratio_of(const struct tp_timing sides[TP_SIDES], const double counts[TP_SIDES])
{
    struct tp_ratio ratio = {.log = log(sides[TP_AFTER].ns / sides[TP_BEFORE].ns)};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        const struct tp_timing *own = &sides[side], *other = &sides[!side];
        struct tp_reach reach = long_reach(own, usual_event_ns(own));
        // It could have had the other's long steps too. That can explain those, and nothing more.
        double surplus = log1p(-fmax(other->excess_ns - own->excess_ns, 0) / other->ns);
        double unexplained = sqrt(fmax(pow(surplus, 2) - pow(long_reach(other, 0).down, 2), 0));
        double borrowed = long_reach(own, usual_event_ns(other) * counts[!side] / counts[side]).up;
        double error = sqrt(own->squared_error) / own->ns;
        double down = tp_combined_error(error, reach.down);
        double up = tp_combined_error(log1p(error), fmax(reach.up, fmin(borrowed, unexplained)));
        ratio.steps[side] = side == TP_AFTER ? (struct tp_reach){down, up} : (struct tp_reach){up, down};
    }
    return ratio;
}

struct tp_timing tp_without_long_steps(struct tp_timing timing)
{
    timing.ns -= timing.excess_ns;
    timing.long_host_ns = fmax(timing.long_host_ns - timing.excess_ns, 0);
    timing.idle_ns = fmax(timing.idle_ns - timing.excess_ns, 0);
    timing.excess_ns = timing.excess_squares = 0;
    return timing;
}

void tp_extend_reach(struct tp_reach *reach, double distance)
{
    reach->down = fmax(reach->down, -distance);
    reach->up = fmax(reach->up, distance);
}
