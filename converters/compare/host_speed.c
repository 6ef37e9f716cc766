// A pause between the same two launches is the same code in both runs. A slower host stretches the short
// ones, which are the driver's, as much as the long ones, which are the program's. A commit does not.
#include "converters/compare/host_speed.h"

#include "converters/util/median.h"

// Between the groups of pauses, on hosts that differ in nothing but their speed.
#define ALIKE 1.25

enum {
    GROUPS = 4,
};

struct tp_host_speed tp_host_speed_of(const struct tp_run_times *before, const struct tp_run_times *after)
{
    TP_FREED TP_ARRAY(struct shared {
        double before_ns;
        double after_ns;
    }) shared = {0};
    const struct tp_pause *old = before->pauses.items, *end = old + before->pauses.count;
    TP_EACH(now, after->pauses) {
        while (old < end && old->key < now->key)
            old++;
        if (old < end && old->key == now->key)
            TP_PUSH(shared, (struct shared){old->ns, now->ns});
    }
    if (shared.count < 2)
        return (struct tp_host_speed){1, 1, 1};
    TP_SORT_BY(pause, shared, pause->before_ns * pause->after_ns);
    TP_FREED double *factors = tp_alloc(shared.count, sizeof *factors);
    for (size_t i = 0; i < shared.count; i++)
        factors[i] = shared.items[i].after_ns / shared.items[i].before_ns;
    struct tp_host_speed speed = {.low = INFINITY};
    for (size_t group = 0, groups = TP_MIN(shared.count, (size_t)GROUPS); group < groups; group++) {
        size_t first = group * shared.count / groups, next = (group + 1) * shared.count / groups;
        double factor = tp_median(factors + first, next - first);
        speed.low = fmin(speed.low, factor);
        speed.high = fmax(speed.high, factor);
    }
    speed.factor = tp_median(factors, shared.count);
    if (shared.count >= TP_FEWEST_PLACES && speed.high <= ALIKE * speed.low)
        return speed;
    // The host can still have done what all of them have in common.
    return (struct tp_host_speed){1, fmin(speed.high, 1), fmax(speed.low, 1)};
}

// What a factor adds to a step lies between two bounds, since the slower the host, the more of its time the
// GPU waits for. A long pause may be a sleep, so it counts only as far as such pauses did grow.
static double added_ns(const struct tp_timing sides[TP_SIDES], double factor, bool most)
{
    if (factor < 1)
        return -added_ns((struct tp_timing[]){sides[TP_AFTER], sides[TP_BEFORE]}, 1 / factor, !most);
    const struct tp_timing *fast = &sides[TP_BEFORE], *slow = &sides[TP_AFTER];
    double grown_ns = fmax(slow->long_host_ns - fast->long_host_ns, 0);
    double from_fast_ns =
        fast->brief_host_ns * (factor - 1) + fmin(fast->long_host_ns * (factor - 1), grown_ns);
    double from_slow_ns =
        slow->brief_host_ns * (1 - 1 / factor) + fmin(slow->long_host_ns * (1 - 1 / factor), grown_ns);
    return most ? fmax(from_fast_ns, from_slow_ns) : fmin(from_fast_ns, from_slow_ns);
}

// Both runs are put on the faster host, so that nothing is added to either.
static double effect_of(const struct tp_timing sides[TP_SIDES], double factor, bool most)
{
    enum tp_side slower = factor < 1 ? TP_BEFORE : TP_AFTER;
    const struct tp_timing *own = &sides[slower];
    double ns = added_ns(sides, factor, most);
    double share = fmin(fmin(fabs(ns), own->idle_ns) / own->ns, 1 - fmin(factor, 1 / factor));
    return copysign(log1p(-share), ns);
}

static double middle_effect(const struct tp_timing sides[TP_SIDES], double factor)
{
    return (effect_of(sides, factor, false) + effect_of(sides, factor, true)) / 2;
}

double tp_discount_host(struct tp_ratio *ratio, const struct tp_timing sides[TP_SIDES],
                        struct tp_host_speed speed)
{
    double effect = middle_effect(sides, speed.factor),
           bounds = effect_of(sides, speed.factor, true) - effect;
    ratio->log -= effect;
    ratio->host.down = tp_combined_error(middle_effect(sides, speed.high) - effect, bounds);
    ratio->host.up = tp_combined_error(middle_effect(sides, speed.low) - effect, bounds);
    return effect;
}
