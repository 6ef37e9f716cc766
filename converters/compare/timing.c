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

static struct tp_reach reach_of(const struct tp_timing *timing, double event_ns)
{
    double excess_ns = timing->excess_ns, error_ns = sqrt(timing->squared_error);
    double deviations = tp_student_factor(INFINITY);
    double least_ns = gamma_quantile(excess_ns, timing->excess_squares, -deviations);
    double most_ns =
        gamma_quantile(excess_ns + event_ns, timing->excess_squares + event_ns * event_ns, deviations);
    return (struct tp_reach){hypot(error_ns / timing->ns, log1p((least_ns - excess_ns) / timing->ns)),
                             log1p(hypot(error_ns, most_ns - excess_ns) / timing->ns)};
}

struct tp_ratio tp_ratio_of(const struct tp_timing sides[TP_SIDES], const double counts[TP_SIDES])
{
    struct tp_ratio ratio = {.log = log(sides[TP_AFTER].ns / sides[TP_BEFORE].ns)};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        double others_ns = usual_event_ns(&sides[!side]) * counts[!side] / counts[side];
        struct tp_reach own = reach_of(&sides[side], fmax(usual_event_ns(&sides[side]), others_ns));
        ratio.steps[side] = side == TP_AFTER ? own : (struct tp_reach){own.up, own.down};
    }
    return ratio;
}

void tp_extend_reach(struct tp_reach *reach, double distance)
{
    reach->down = fmax(reach->down, -distance);
    reach->up = fmax(reach->up, distance);
}
