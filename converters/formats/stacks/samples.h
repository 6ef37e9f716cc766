// Sums GPU time by phase, Python stack, module, operator and native stack, for the flame graph formats.
#pragma once

#include "converters/profile/names.h"
#include "converters/trace/trace.h"

struct tp_stack_sample {
    // The kernel, as the innermost frame. Never NULL.
    const struct tp_call *stack;
    // Only with labels: the process, and those of the others that are known.
    const struct tp_process *process;
    const char *range;
    const char *phase;
    const char *module;
    const char *operator_name;
    // The run's step was not sampled. See run_context.h.
    bool inferred;
    uint64_t runs;
    uint64_t time_ns;
    // Equal to time_ns without a budget.
    double estimated_ns;
};

// Joins the trace and calls write for each distinct stack, or with labels for each distinct stack
// and labels. Memory is capped, so in a trace with very many of them a stack can come more than once; its
// samples then add up. A sample lives for the call.
void tp_collect_stack_samples(struct tp_trace *trace, bool with_labels,
                              void (*write)(void *context, const struct tp_stack_sample *sample),
                              void *context);

bool tp_trace_has_budget(const struct tp_trace *trace);

// Rounded, and held within an int64_t whatever weights the trace claims.
static inline uint64_t tp_sample_estimate_ns(const struct tp_stack_sample *sample)
{
    return sample->estimated_ns < 0x1p63 ? (uint64_t)(sample->estimated_ns + 0.5) : INT64_MAX;
}
