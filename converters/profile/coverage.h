// What a process's rows rest on: which steps, and how many. proto/summary.proto describes the fields.
#pragma once

#include "converters/profile/names.h"
#include "proto/summary.pb-c.h"

enum {
    TP_STEP_SOURCES = TPAGENT__STEP_SOURCE__STEP_SOURCE_NAMED + 1,
    TP_LISTED_STEPS = 8,
};

// For JSON and metrics, such as "optimizer".
extern const char *const tp_step_source_names[TP_STEP_SOURCES];

// All zero where steps were not sought, as under --kernel.
struct tp_step_coverage {
    bool sought;
    Tpagent__StepSource source;
    const char *opener;
    uint64_t warm_up;
    uint64_t steady;
    uint64_t probed;
    bool all_probed;
    uint64_t call_steps;
    uint64_t sample;
    uint64_t sample_period_ns;
};

// Operators are recorded in sampled steps only. All zero without any.
struct tp_operator_coverage {
    // How many whole steps their rows hold, and the numbers of the first few. 0 without steps.
    double steps;
    uint32_t step_numbers[TP_LISTED_STEPS];
    size_t listed_steps;
    // No steady step was sampled, so the rows are from warm-up.
    bool warm_up;
};

// Whether a process recorded in windows, so that its sums of kernel runs are estimates.
static inline bool tp_is_windowed(const Tpagent__Header *header)
{
    return header->budget > 0 || header->every_ns;
}
