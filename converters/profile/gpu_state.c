#include "converters/profile/gpu_state.h"

enum {
    IDLE_BIT = 1,
};

const char *const tp_clock_reason_names[TP_CLOCK_REASONS] = {
    [1] = "a clock setting",    [2] = "the power cap",   [3] = "a hardware slowdown",
    [4] = "a sync boost group", [5] = "its temperature", [6] = "an overheating slowdown",
    [7] = "the power brake"};

static void merge(Tpagent__Gauge *gauge, Tpagent__Gauge more)
{
    if (!more.count)
        return;
    gauge->min = gauge->count ? fmin(gauge->min, more.min) : more.min;
    gauge->max = fmax(gauge->max, more.max);
    gauge->count += more.count;
    gauge->sum += more.sum;
}

void tp_gpu_state_add(struct tp_gpu_state *state, const Tpagent__GpuSample *sample)
{
    const int64_t values[TP_GAUGES] = {
        sample->sm_clock_mhz,   sample->max_sm_clock_mhz, sample->memory_clock_mhz,  sample->power_mw,
        sample->power_limit_mw, sample->temperature_c,    sample->memory_used_bytes, sample->other_processes,
        sample->sm_use,         sample->tensor_use,       sample->dram_use};
    // An idle GPU lowers its clock, which slows nothing.
    if (sample->clock_reasons >= 0 && sample->clock_reasons & IDLE_BIT)
        return;
    for (size_t i = 0; i < TP_GAUGES; i++) {
        double value = (double)values[i];
        merge(&state->gauges[i], (Tpagent__Gauge){.count = value >= 0, value, value, value});
    }
    state->reason_samples += sample->clock_reasons >= 0;
    for (size_t bit = 0; sample->clock_reasons >= 0 && bit < TP_CLOCK_REASONS; bit++)
        state->reasons[bit] += (uint64_t)sample->clock_reasons >> bit & 1;
}

Tpagent__GpuState *tp_gpu_state_encode(struct tp_arena *arena, uint32_t device,
                                       const struct tp_gpu_state *state)
{
    Tpagent__GpuState *to = tp_arena_message(arena, &tpagent__gpu_state__descriptor);
    to->device = device;
    to->gauges = tp_arena_alloc(arena, TP_GAUGES * sizeof(void *));
    to->n_gauges = TP_GAUGES;
    for (size_t kind = 0; kind < TP_GAUGES; kind++) {
        to->gauges[kind] = tp_arena_message(arena, &tpagent__gauge__descriptor);
        merge(to->gauges[kind], state->gauges[kind]);
    }
    to->reason_samples = state->reason_samples;
    to->reasons = tp_arena_copy(arena, state->reasons, sizeof state->reasons);
    to->n_reasons = TP_CLOCK_REASONS;
    return to;
}

struct tp_gpu_state tp_gpu_state_of(const struct tp_summary *summary)
{
    struct tp_gpu_state state = {0};
    TP_EACH(process, summary->processes) {
        for (size_t k = 0; (*process)->job && k < (*process)->job->n_gpus; k++) {
            const Tpagent__GpuState *gpu = (*process)->job->gpus[k];
            for (size_t kind = 0; kind < TP_MIN(gpu->n_gauges, (size_t)TP_GAUGES); kind++)
                merge(&state.gauges[kind], *gpu->gauges[kind]);
            state.reason_samples += gpu->reason_samples;
            for (size_t bit = 0; bit < TP_MIN(gpu->n_reasons, (size_t)TP_CLOCK_REASONS); bit++)
                state.reasons[bit] += gpu->reasons[bit];
        }
    }
    return state;
}

double tp_gauge_mean(const struct tp_gpu_state *state, enum tp_gauge_kind kind)
{
    return state->gauges[kind].count ? state->gauges[kind].sum / (double)state->gauges[kind].count : NAN;
}

void tp_say_clock_reasons(struct tp_buffer *out, const char *before, const struct tp_gpu_state *state)
{
    const char *unit = " of the samples";
    for (size_t bit = 0; state->reason_samples && bit < TP_CLOCK_REASONS; bit++) {
        if (!state->reasons[bit] || !tp_clock_reason_names[bit])
            continue;
        tp_buffer_printf(out, "%s%s in %.3g%%%s", before, tp_clock_reason_names[bit],
                         100 * (double)state->reasons[bit] / (double)state->reason_samples, unit);
        before = ", and by ";
        unit = "";
    }
}

double tp_clock_slowdown(const struct tp_gpu_state *fast, const struct tp_gpu_state *slow,
                         enum tp_gauge_kind *kind)
{
    static const enum tp_gauge_kind clocks[] = {TP_GAUGE_CLOCK_MHZ, TP_GAUGE_MEMORY_CLOCK_MHZ};
    double most = 0;
    *kind = TP_GAUGE_CLOCK_MHZ;
    for (size_t i = 0; i < TP_COUNT(clocks); i++) {
        double slowdown = tp_gauge_mean(fast, clocks[i]) / tp_gauge_mean(slow, clocks[i]) - 1;
        if (isfinite(slowdown) && slowdown > most) {
            most = slowdown;
            *kind = clocks[i];
        }
    }
    return most;
}

bool tp_has_more_company(const struct tp_gpu_state *alone, const struct tp_gpu_state *crowded)
{
    return tp_gauge_mean(crowded, TP_GAUGE_OTHER_PROCESSES) >=
           tp_gauge_mean(alone, TP_GAUGE_OTHER_PROCESSES) + 0.5;
}
