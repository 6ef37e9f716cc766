#include "agent/control/shift.h"

enum {
    LEAST_STEPS = 3,
    LEAST_USUAL_BATCHES = 3,
    // A shift is at least a tenth of the step.
    LEAST_FRACTION = 10,
};

static int stray_of(const struct tp_shift *shift, uint64_t step_ns)
{
    if (shift->usual_count < LEAST_USUAL_BATCHES)
        return 0;
    uint64_t least_ns = UINT64_MAX;
    uint64_t most_ns = 0;
    for (size_t i = 0; i < tp_min(shift->usual_count, TP_SHIFT_BATCHES); i++) {
        least_ns = tp_min(least_ns, shift->usual_ns[i]);
        most_ns = tp_max(most_ns, shift->usual_ns[i]);
    }
    uint64_t margin_ns = tp_max(least_ns / LEAST_FRACTION, most_ns - least_ns);
    return (step_ns > most_ns + margin_ns) - (step_ns + margin_ns < least_ns);
}

bool tp_shift_observe(struct tp_shift *shift, struct tp_step_count steps)
{
    struct tp_step_count start = shift->batch_start;
    if (start.count && steps.count < start.count + LEAST_STEPS)
        return false;
    shift->batch_start = steps;
    if (!start.count)
        return false;
    uint64_t step_ns =
        (steps.last_ns - start.last_ns - (steps.no_work_ns - start.no_work_ns)) / (steps.count - start.count);
    int stray = stray_of(shift, step_ns);
    bool has_shifted = stray && stray == shift->strayed;
    shift->strayed = has_shifted ? 0 : stray;
    if (has_shifted)
        shift->usual_count = 0;
    if (!shift->strayed)
        shift->usual_ns[shift->usual_count++ % TP_SHIFT_BATCHES] = step_ns;
    return has_shifted;
}

void tp_shift_skip(struct tp_shift *shift)
{
    shift->batch_start.count = 0;
}
