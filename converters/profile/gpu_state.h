// The clock, power and other users of working GPUs, from the gpu collector. One thread at a time.
#pragma once

#include "converters/profile/summary.h"

// The order is that of GpuState.gauges.
enum tp_gauge_kind {
    TP_GAUGE_CLOCK_MHZ,
    TP_GAUGE_MAX_CLOCK_MHZ,
    TP_GAUGE_MEMORY_CLOCK_MHZ,
    TP_GAUGE_POWER_MW,
    TP_GAUGE_POWER_LIMIT_MW,
    TP_GAUGE_TEMPERATURE_C,
    TP_GAUGE_MEMORY_BYTES,
    TP_GAUGE_OTHER_PROCESSES,
    TP_GAUGE_SM_USE,
    TP_GAUGE_TENSOR_USE,
    TP_GAUGE_DRAM_USE,
    TP_GAUGES,
};

enum {
    TP_CLOCK_REASONS = 9,
    TP_POWER_CAP_BIT = 2,
};

// By NVML's bit, such as "the power cap". NULL for a bit that holds no working GPU back.
extern const char *const tp_clock_reason_names[TP_CLOCK_REASONS];

// Empty when zeroed.
struct tp_gpu_state {
    Tpagent__Gauge gauges[TP_GAUGES];
    uint64_t reason_samples;
    uint64_t reasons[TP_CLOCK_REASONS];
};

void tp_gpu_state_add(struct tp_gpu_state *state, const Tpagent__GpuSample *sample);
Tpagent__GpuState *tp_gpu_state_encode(struct tp_arena *arena, uint32_t device,
                                       const struct tp_gpu_state *state);
// Over all GPUs of the processes.
struct tp_gpu_state tp_gpu_state_of(const struct tp_summary *summary);

// NAN without samples.
double tp_gauge_mean(const struct tp_gpu_state *state, enum tp_gauge_kind kind);
// Writes `before` and "the power cap in 80% of the samples", if anything held the clock back.
void tp_say_clock_reasons(struct tp_buffer *out, const char *before, const struct tp_gpu_state *state);

// How much longer work takes at the SM or memory clock of `slow` than at that of `fast`, whichever differs
// more: 0.25 for a quarter. 0 where that is unknown. Sets *kind to that clock.
double tp_clock_slowdown(const struct tp_gpu_state *fast, const struct tp_gpu_state *slow,
                         enum tp_gauge_kind *kind);
// Whether `crowded` had more other processes on its GPU.
bool tp_has_more_company(const struct tp_gpu_state *alone, const struct tp_gpu_state *crowded);
