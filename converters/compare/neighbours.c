#include "converters/compare/neighbours.h"

// Launched work waits while another process has its turn on the GPU.
static double gpu_taken_ns(const struct tp_workload_run *slowed, const struct tp_run_times *other,
                           double scale)
{
    bool is_shared = tp_gauge_mean(&slowed->gpu_state, TP_GAUGE_OTHER_PROCESSES) > 0;
    return is_shared ? slowed->steps.times.waiting_ns - scale * other->waiting_ns : 0;
}

static double host_taken_ns(const struct tp_run_times *slowed, const struct tp_run_times *other, double scale)
{
    return slowed->interrupted_ns - scale * other->interrupted_ns -
           fmax(slowed->own_interruptions_ns - scale * other->own_interruptions_ns, 0);
}

// The host goes on while launches wait, so their wait can grow by more than the step does.
static double effect_of(double ns, double step_ns, double change)
{
    return copysign(log1p(-fmin(fmax(ns, 0) / step_ns, -expm1(-fabs(change)))), change);
}

struct tp_neighbours tp_neighbours_of(const struct tp_workload_run *const runs[TP_SIDES], double scale,
                                      double change, double host_effect)
{
    enum tp_side side = change > 0 ? TP_AFTER : TP_BEFORE;
    const struct tp_workload_run *slowed = runs[side];
    const struct tp_run_times *other = &runs[!side]->steps.times;
    scale = side == TP_AFTER ? scale : 1 / scale;
    double step_ns = slowed->steps.profile.mean_ns / exp(change * host_effect > 0 ? fabs(host_effect) : 0);
    double on_gpu = effect_of(gpu_taken_ns(slowed, other, scale), step_ns, change);
    double host_ns = host_taken_ns(&slowed->steps.times, other, scale);
    return (struct tp_neighbours){on_gpu, effect_of(host_ns, step_ns / exp(fabs(on_gpu)), change - on_gpu)};
}
